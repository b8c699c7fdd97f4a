module github.com/robustretry/retry/integration

go 1.26.0

require (
	github.com/go-kit/kit v0.13.0
	github.com/robustretry/retry v0.0.0
	github.com/sony/gobreaker/v2 v2.4.0
	golang.org/x/sync v0.25.0
	golang.org/x/time v0.16.0
)

replace github.com/robustretry/retry => ../
