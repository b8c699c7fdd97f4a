package clients

import (
	"context"
	"database/sql"
)

//go:generate go tool retrygen -type Querier -only 'Get*'
//go:generate go tool retrygen -type github.com/aws/aws-sdk-go-v2/service/s3.Client -name S3 -only 'Get*,Head*,List*,PutObject'
//go:generate go tool retrygen -type google.golang.org/grpc/interop/grpc_testing.TestServiceClient -name Service -only UnaryCall,StreamingOutputCall

// A User is a row of the table users.
type User struct {
	ID   int64
	Name sql.NullString
}

// Querier is an interface in the style of sqlc.
type Querier interface {
	CreateUser(ctx context.Context, arg User) (sql.Result, error)
	GetUser(ctx context.Context, id int64) (User, error)
}

// Queries is the Querier of a database.
type Queries struct{ db *sql.DB }

// CreateUser adds a row.
func (q *Queries) CreateUser(ctx context.Context, arg User) (sql.Result, error) {
	return q.db.ExecContext(ctx, "INSERT INTO users VALUES (?, ?)", arg.ID, arg.Name)
}

// GetUser reads a row.
func (q *Queries) GetUser(ctx context.Context, id int64) (u User, err error) {
	err = q.db.QueryRowContext(ctx, "SELECT id, name FROM users WHERE id = ?", id).Scan(&u.ID, &u.Name)
	return u, err
}
