package s3store

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/athenaload/athenaload/athena"
	"github.com/athenaload/athenaload/internal/awsapi"
)

// NewClient makes an S3 client from the configuration of an [athena.Client].
// It reaches buckets in any region. With an endpoint, from a flag or from the
// environment, it puts the bucket in the path, since such servers seldom have a
// host name for each bucket.
func NewClient(config aws.Config, options ...func(*s3.Options)) *s3.Client {
	regions := &bucketRegions{next: s3.NewDefaultEndpointResolverV2()}
	regions.client = s3.NewFromConfig(config, func(o *s3.Options) {
		o.UsePathStyle = o.BaseEndpoint != nil
		o.DisableLogOutputChecksumValidationSkipped = true
		o.EndpointResolverV2 = regions
		// The config's own list is shared with other clients, so it must not grow in place.
		o.APIOptions = append(slices.Clip(o.APIOptions), regions.register)
		for _, option := range options {
			option(o)
		}
	})
	return regions.client
}

// NewInputClient is NewClient for reading a load's inputs. It accepts a
// requester-pays bucket's charges if the connection does.
func NewInputClient(config aws.Config, connection athena.Connection) *s3.Client {
	const permissions = "allow s3:GetObject and s3:ListBucket on the input in the caller's IAM policy"
	if connection.RequesterPays {
		return NewClient(config, s3.WithAPIOptions(smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"), onDenial(permissions)))
	}
	return NewClient(config, s3.WithAPIOptions(onDenial(permissions+"; if its bucket is requester-pays, accept the charges with --requester-pays")))
}

// onDenial adds a remedy to S3's denials.
func onDenial(remedy string) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("athenaload.Denial", func(
			ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			out, metadata, err := next.HandleInitialize(ctx, in)
			if awsapi.Denied(err) {
				err = fmt.Errorf("%w; %s", err, remedy)
			}
			return out, metadata, err
		}), middleware.Before)
	}
}
