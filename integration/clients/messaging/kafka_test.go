package messaging_test

import (
	"bufio"
	"errors"
	"net"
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

// broker has one topic, with a partition for each code. It answers a write with that code.
func broker(t *testing.T, codes ...kafka.Error) string {
	return stage.Listen(t, func(conn net.Conn) {
		for in := bufio.NewReader(conn); ; {
			version, id, _, request, err := protocol.ReadRequest(in)
			if err != nil {
				return
			}
			_ = protocol.WriteResponse(conn, version, id, answer(request, conn.LocalAddr().(*net.TCPAddr), codes))
		}
	})
}

func answer(request protocol.Message, self *net.TCPAddr, codes []kafka.Error) protocol.Message {
	switch r := request.(type) {
	case *produce.Request:
		n := r.Topics[0].Partitions[0].Partition
		return &produce.Response{Topics: []produce.ResponseTopic{
			{Topic: "orders", Partitions: []produce.ResponsePartition{{Partition: n, ErrorCode: int16(codes[n])}}},
		}}
	case *metadata.Request:
		topic := metadata.ResponseTopic{Name: "orders"}
		for i := range codes {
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
		"one, and a success":    {[]kafka.Error{0, kafka.LeaderNotAvailable}, stage.Transient},
		"one, and a final code": {[]kafka.Error{kafka.RequestTimedOut, kafka.TopicAuthorizationFailed}, stage.Unknown},
		"a final code":          {[]kafka.Error{kafka.InvalidRequiredAcks}, stage.Unknown},
	} {
		transport := new(kafka.Transport)
		w := &kafka.Writer{
			Addr: kafka.TCP(broker(t, c.codes...)), Topic: "orders", Transport: transport,
			MaxAttempts: 1, RequiredAcks: kafka.RequireAll, BatchSize: 1, Balancer: new(kafka.RoundRobin),
		}
		ctx := kit.Context(t)
		stage.Expect(t, name, w.WriteMessages(ctx, make([]kafka.Message, len(c.codes))...), c.want)
		if len(c.codes) == 1 {
			err := retry.WrapFunc(w.WriteMessages, stage.Quick())(ctx, kafka.Message{Value: []byte("order")})
			kit.Want(t, name+": retried", errors.Is(err, retry.ErrAttempts), c.want != stage.Unknown)
		}
		_ = w.Close()
		transport.CloseIdleConnections()
	}
}
