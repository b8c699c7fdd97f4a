package retrysql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/retrysql"
)

func ExampleInTx() {
	db := sql.OpenDB(&fake{commitErrs: []error{state("40001")}}) // refuses the first COMMIT
	defer db.Close()

	serializable := &sql.TxOptions{Isolation: sql.LevelSerializable}
	policy := retrysql.Recommended()
	reruns, err := retrysql.InTx(context.Background(), db, serializable, policy, func(ctx context.Context, _ *sql.Tx) (int, error) {
		// Read and write through the transaction here, passing ctx.
		return retry.Retries(ctx), nil
	})
	fmt.Println(reruns, err)
	// Output: 1 <nil>
}

func ExampleErrCommitUnknown() {
	db := sql.OpenDB(&fake{commitErrs: []error{io.ErrUnexpectedEOF}}) // loses the reply to COMMIT
	defer db.Close()

	_, err := retrysql.InTx(context.Background(), db, nil, retry.Policy{}, succeed)
	if errors.Is(err, retrysql.ErrCommitUnknown) {
		fmt.Println("look before trying again:", err)
	}
	// Output: look before trying again: retrysql: the outcome of COMMIT is unknown: unexpected EOF
}
