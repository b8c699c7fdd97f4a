module github.com/robustretry/retry/examples/generated

go 1.26.0

tool github.com/robustretry/retry/cmd/retrygen

require github.com/robustretry/retry v0.0.0

require (
	github.com/robustretry/retry/cmd/retrygen v0.0.0 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/tools v0.54.0 // indirect
)

replace github.com/robustretry/retry => ../..

replace github.com/robustretry/retry/cmd/retrygen => ../../cmd/retrygen
