package s3store

import (
	"bytes"
	"context"
	"io"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// paddingBytes is more than an XML decoder reads ahead.
const paddingBytes = 8 << 10

// padCompletion ends a completion's XML with blanks. MinIO discards an upload's
// part records before it moves the data, and stops in between if the client has
// hung up, which loses the upload. Its HTTP server watches for a hang-up only
// once the body has been read to its end, and the blanks are never read.
func (s *Store) padCompletion(o *s3.Options) {
	if !s.customEndpoint {
		return
	}
	o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
		return stack.Serialize.Add(middleware.SerializeMiddlewareFunc("PadBody", padBody), middleware.After)
	})
}

func padBody(ctx context.Context, in middleware.SerializeInput, next middleware.SerializeHandler) (middleware.SerializeOutput, middleware.Metadata, error) {
	request := in.Request.(*smithyhttp.Request)
	body, err := io.ReadAll(request.GetStream())
	if err == nil {
		body = append(body, bytes.Repeat([]byte{' '}, paddingBytes)...)
		request.ContentLength = int64(len(body))
		in.Request, err = request.SetStream(bytes.NewReader(body))
	}
	if err != nil {
		return middleware.SerializeOutput{}, middleware.Metadata{}, err
	}
	return next.HandleSerialize(ctx, in)
}
