// Package generated tries retrygen on clients whose methods take and return more
// than plain data, against loopback servers.
package generated

//go:generate go tool retrygen -type github.com/jackc/pgx/v5/pgxpool.Pool -only '*'
//go:generate go tool retrygen -type github.com/google/go-github/v93/github.RepositoriesService -name Repositories -only 'Get,*ReleaseAsset' -allow DownloadReleaseAsset
//go:generate go tool retrygen -type connectrpc.com/connect.Client -name Connect -only '*'
