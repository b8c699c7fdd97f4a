//go:build servers && unix

package sql_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
)

// joinGroup makes s a primary of the replication group that seed has begun, or begins.
func (s *mysqlServer) joinGroup(t *testing.T, seed *mysqlServer, id int) {
	s.stop()
	s.flags = []string{
		"--mysqlx=off", "--gtid-mode=on", "--enforce-gtid-consistency", "--report-host=127.0.0.1", fmt.Sprint("--server-id=", id),
		"--sync-binlog=0", "--replica-parallel-workers=1", "--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=off",
		"--group-replication-group-name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa", "--group-replication-single-primary-mode=off",
		"--group-replication-communication-stack=MYSQL", "--group-replication-recovery-get-public-key",
		"--group-replication-local-address=" + s.Addr(), "--group-replication-group-seeds=" + seed.Addr(),
		fmt.Sprint("--group-replication-bootstrap-group=", s == seed),
	}
	s.serve()
	kit.Check(t, retry.DoVoid(kit.Context(t), kit.Patient(nil), s.root.PingContext))
	s.admin(t, "GRANT ALL ON *.* TO app", "RESET BINARY LOGS AND GTIDS", "START GROUP_REPLICATION USER = 'app'")
	s.awaitRow(t, "SELECT 1 FROM performance_schema.replication_group_members WHERE member_id = @@server_uuid AND member_state = 'ONLINE'")
}

// awaitRow repeats a query until it gives a row.
func (s *mysqlServer) awaitRow(t *testing.T, query string) {
	t.Helper()
	kit.Check(t, retry.DoVoid(kit.Context(t), kit.Patient(nil), func(ctx context.Context) error {
		return s.root.QueryRowContext(ctx, query).Scan(new(int))
	}))
}

func TestAConflictInAGroupOfMySQLServers(t *testing.T) {
	kit.Check(t, mysql.SetLogger(&mysql.NopLogger{}))
	a, b := newMySQL(t), newMySQL(t)
	for _, s := range []*mysqlServer{a, b} {
		s.admin(t, "CREATE TABLE test.counter (id INT PRIMARY KEY, n INT)", "INSERT INTO test.counter VALUES (1, 0)", "CREATE TABLE test.gate (id INT PRIMARY KEY)")
	}
	a.joinGroup(t, a, 1)
	b.joinGroup(t, a, 2)

	// The lock holds up all that b writes on its way into a. Only the group's check at
	// COMMIT can then find the conflict.
	gate := kit.Must(a.root.Conn(kit.Context(t)))
	defer gate.Close()
	kit.Must(gate.ExecContext(kit.Context(t), "LOCK TABLES test.gate WRITE"))
	open := sync.OnceFunc(func() { kit.Must(gate.ExecContext(kit.Context(t), "UNLOCK TABLES")) })
	defer open()
	const add = "UPDATE test.counter SET n = n + 1"
	b.admin(t, "INSERT INTO test.gate VALUES (1)", add)
	db := inTx(a.open(t, "app", ""), nil)
	// A rerun that met b's write on its way in would be killed by it, with an error that proves no rollback.
	catchUp := func() { open(); a.awaitRow(t, "SELECT 1 FROM test.counter WHERE n = 1") }
	db.try(t, catchUp, statements(add)).wantRerun("3101")
	kit.Want(t, "the counter", db.number(t, "SELECT n FROM counter"), 2)
}
