package messaging_test

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/apiversions"
	"github.com/segmentio/kafka-go/protocol/metadata"
	"github.com/segmentio/kafka-go/protocol/produce"

	"github.com/robustretry/retry"
	"github.com/robustretry/retry/integration/internal/kit"
	"github.com/robustretry/retry/integration/internal/stage"
)

// A broker has one topic, with a partition for each code. It answers a write with that code.
type broker struct {
	codes  []kafka.Error
	mends  bool // a partition fails only once
	mu     sync.Mutex
	stored []string
}

// writer starts b, and returns a writer that deals messages to the partitions in turn.
func (b *broker) writer(t *testing.T) *kafka.Writer {
	addr := stage.Listen(t, func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			version, id, _, request, err := protocol.ReadRequest(in)
			if err != nil {
				return
			}
			_ = protocol.WriteResponse(conn, version, id, b.answer(request, conn.LocalAddr().(*net.TCPAddr)))
		}
	})
	transport := new(kafka.Transport)
	w := &kafka.Writer{
		Addr: kafka.TCP(addr), Topic: "orders", Transport: transport,
		MaxAttempts: 1, RequiredAcks: kafka.RequireAll, BatchSize: 1, Balancer: new(kafka.RoundRobin),
	}
	t.Cleanup(func() { _ = w.Close(); transport.CloseIdleConnections() })
	return w
}

// contents returns the stored messages, sorted.
func (b *broker) contents() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(slices.Sorted(slices.Values(b.stored)), " ")
}

func (b *broker) answer(request protocol.Message, self *net.TCPAddr) protocol.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch r := request.(type) {
	case *produce.Request:
		write := r.Topics[0].Partitions[0]
		n, code := write.Partition, b.codes[write.Partition]
		if code == 0 {
			record := kit.Must(write.RecordSet.Records.ReadRecord())
			b.stored = append(b.stored, string(kit.Must(protocol.ReadAll(record.Value))))
		} else if b.mends {
			b.codes[n] = 0
		}
		return &produce.Response{Topics: []produce.ResponseTopic{
			{Topic: "orders", Partitions: []produce.ResponsePartition{{Partition: n, ErrorCode: int16(code)}}},
		}}
	case *metadata.Request:
		topic := metadata.ResponseTopic{Name: "orders"}
		for i := range b.codes {
			topic.Partitions = append(topic.Partitions, metadata.ResponsePartition{PartitionIndex: int32(i), LeaderID: 1})
		}
		return &metadata.Response{
			Brokers: []metadata.ResponseBroker{{NodeID: 1, Host: "127.0.0.1", Port: int32(self.Port)}},
			Topics:  []metadata.ResponseTopic{topic}, ControllerID: 1,
		}
	}
	return &apiversions.Response{ApiKeys: []apiversions.ApiKeyResponse{
		{ApiKey: int16(protocol.Produce), MaxVersion: 3}, {ApiKey: int16(protocol.Metadata), MaxVersion: 1},
	}}
}

func TestKafka(t *testing.T) {
	for name, c := range map[string]struct {
		codes []kafka.Error
		want  retry.Diagnosis
	}{
		"a retriable code":      {[]kafka.Error{kafka.NotEnoughReplicas}, stage.Transient},
		"two of them":           {[]kafka.Error{kafka.NotLeaderForPartition, kafka.RequestTimedOut}, stage.Overloaded},
		"one, and a success":    {[]kafka.Error{0, kafka.LeaderNotAvailable}, retry.Diagnosis{Kind: retry.KindTransient, Veto: "may_be_applied"}},
		"one, and a final code": {[]kafka.Error{kafka.RequestTimedOut, kafka.TopicAuthorizationFailed}, stage.Unknown},
		"a final code":          {[]kafka.Error{kafka.InvalidRequiredAcks}, stage.Unknown},
	} {
		w, ctx := (&broker{codes: c.codes}).writer(t), kit.Context(t)
		stage.Expect(t, name, w.WriteMessages(ctx, make([]kafka.Message, len(c.codes))...), c.want)
		if len(c.codes) == 1 {
			err := retry.WrapFunc(w.WriteMessages, stage.Quick())(ctx, kafka.Message{Value: []byte("order")})
			kit.Want(t, name+": retried", errors.Is(err, retry.ErrAttempts), c.want != stage.Unknown)
		}
	}
}

func twoOrders() []kafka.Message { return []kafka.Message{{Value: []byte("a")}, {Value: []byte("b")}} }

func TestAKafkaBatchThatWasPartlyStoredIsNotSentAgain(t *testing.T) {
	b, p, log := &broker{codes: []kafka.Error{0, kafka.LeaderNotAvailable}, mends: true}, stage.Quick(), new(strings.Builder)
	p.Logger = slog.New(slog.NewTextHandler(log, nil))
	err := retry.WrapFunc(b.writer(t).WriteMessages, p)(kit.Context(t), twoOrders()...)
	kit.Want(t, "stored", b.contents(), "a")
	failures, _ := errors.AsType[kafka.WriteErrors](err)
	kit.Want(t, "the messages that the error reports", failures.Count(), 1)
	kit.Want(t, "warnings in "+log.String(), strings.Count(log.String(), `level=WARN msg="not retrying"`), 1)
}

func TestAKafkaBatchThatFailedWholeIsSentAgain(t *testing.T) {
	b := &broker{codes: []kafka.Error{kafka.LeaderNotAvailable, kafka.NotEnoughReplicas}, mends: true}
	kit.Check(t, retry.WrapFunc(b.writer(t).WriteMessages, stage.Quick())(kit.Context(t), twoOrders()...))
	kit.Want(t, "stored", b.contents(), "a b")
}

// writeEach is the manual's recipe for a batch of kafka-go's.
func writeEach(w *kafka.Writer, policy retry.Policy) func(context.Context, []kafka.Message) ([]retry.Result[struct{}], error) {
	return retry.WrapBatch(func(ctx context.Context, messages []kafka.Message) ([]retry.Result[struct{}], error) {
		results := make([]retry.Result[struct{}], len(messages))
		err := w.WriteMessages(ctx, messages...)
		failures, ok := errors.AsType[kafka.WriteErrors](err)
		if !ok {
			return results, err
		}
		for i, failure := range failures {
			results[i].Err = failure
		}
		return results, nil
	}, policy)
}

func TestTheRecipeSendsOnlyTheRestOfAKafkaBatch(t *testing.T) {
	b := &broker{codes: []kafka.Error{0, kafka.LeaderNotAvailable}, mends: true}
	kit.Must(writeEach(b.writer(t), stage.Quick())(kit.Context(t), twoOrders()))
	kit.Want(t, "stored", b.contents(), "a b")
}
