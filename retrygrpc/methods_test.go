package retrygrpc_test

import (
	"testing"

	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/robustretry/retry"
)

// shop is registered as a generated package's file would be.
var shop = func() protoreflect.FileDescriptor {
	file := parse(new(descriptorpb.FileDescriptorProto), `name: "shop.proto" package: "shop"
		message_type { name: "Order" field { name: "request_id" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL } }
		service { name: "Shop"
			method { name: "Buy"   input_type: ".shop.Order" output_type: ".shop.Order" }
			method { name: "Quote" input_type: ".shop.Order" output_type: ".shop.Order" options { idempotency_level: NO_SIDE_EFFECTS } }
			method { name: "Put"   input_type: ".shop.Order" output_type: ".shop.Order" options { idempotency_level: IDEMPOTENT } } }`)
	shop := must(protodesc.NewFile(file, nil))
	return must(shop, protoregistry.GlobalFiles.RegisterFile(shop))
}()

func parse[M proto.Message](m M, text string) M { return must(m, prototext.Unmarshal([]byte(text), m)) }

func TestOnlyAMethodThatIsKnownToBeSafeIsRepeated(t *testing.T) {
	bothInvokers(t, func(t *testing.T, invoke invoker) {
		for _, c := range []struct {
			method, order string
			safe          bool
		}{
			{"/shop.Shop/Buy", "", false},
			{"/shop.Shop/Buy", `request_id: ""`, false},
			{"/shop.Shop/Buy", `request_id: "7"`, true},
			{"/shop.Shop/Quote", "", true},
			{"/shop.Shop/Put", "", true},
			{"/other.Shop/Put", "", false},
			{"/a.B/Get", "", true},
			{"/a.B/GetUser", "", true},
			{"/a.B/ListV2", "", true},
			{"/a.B/BatchGetUsers", "", true},
			{"/a.B/Search_users", "", true},
			{"/a.B/ReadRows", "", true},
			{"/a.B/Watch", "", true},
			{"/a.B/ListOrders", "", true},
			{"/a.B/GetAndroidApp", "", true},
			{"/a.B/GetLastModified", "", true},
			{"/a.B/GetWriteStream", "", true},
			{"/a.B/Get_order", "", true},
			{"/google.bigtable.v2.Bigtable/ReadModifyWriteRow", "", false},
			{"/a.B/GetAndIncrement", "", false},
			{"/a.B/GetAndIncrement", `request_id: "7"`, true},
			{"/a.B/GetOrCreateUser", "", false},
			{"/a.B/ReadMessagesThenDelete", "", false},
			{"/a.B/BatchGetIDsAndLock", "", false},
			{"/a.B/Search_and_replace", "", false},
			{"/a.B/Getaway", "", false},
			{"/a.B/Listen", "", false},
			{"/a.B/Ready", "", false},
			{"/a.B/BatchDelete", "", false},
			{"/a.B/ForgetList", "", false},
			{"/Get.List/Charge", "", false},
			{"/grpc.health.v1.Health/Check", "", true},
			{"/a.B/Check", "", false},
		} {
			s, req := losing(t), parse(dynamicpb.NewMessage(shop.Messages().Get(0)), c.order)
			err := invoke(channel(t, s.addr, intercepted(quick())...), t.Context(), c.method, req, &pb.Empty{})
			if attempts := len(s.attempts()); (err == nil) != c.safe || retry.IsPermanent(err) == c.safe || (attempts == 2) != c.safe {
				t.Errorf("%s {%s}: %d attempts and the error %v, want safe = %v", c.method, c.order, attempts, err, c.safe)
			}
		}
	})
}
