module github.com/robustretry/retry

go 1.26.0

require github.com/google/go-cmp v0.7.0
