package otlp

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the fields of ExportTraceServiceResponse and of its ExportTracePartialSuccess.
// The generated types are in a package that links gRPC.
const (
	partialSuccessField protowire.Number = 1
	rejectedSpansField  protowire.Number = 1
	errorMessageField   protowire.Number = 2
)

// partialSuccess returns what a receiver has to say against a batch that it has accepted.
func partialSuccess(response []byte) error {
	partial, _ := protowire.ConsumeBytes(field(response, partialSuccessField, protowire.BytesType))
	rejected, _ := protowire.ConsumeVarint(field(partial, rejectedSpansField, protowire.VarintType))
	message, _ := protowire.ConsumeString(field(partial, errorMessageField, protowire.BytesType))
	if rejected == 0 && message == "" {
		return nil
	}
	return fmt.Errorf("the receiver rejected %d spans: %.500s", rejected, message)
}

// field returns the encoded value of a message's field, or nil if it has none.
func field(message []byte, number protowire.Number, kind protowire.Type) []byte {
	for {
		foundNumber, foundKind, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if foundNumber == number && foundKind == kind {
			return message[protowire.SizeTag(number):size]
		}
		message = message[size:]
	}
}
