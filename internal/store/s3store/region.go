package s3store

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyendpoints "github.com/aws/smithy-go/endpoints"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// bucketRegions learns a bucket's region from the first request that S3 turns
// away, and sends that request and all later ones there.
//
// It takes only a region's name from the answer, never an address. The SDK makes
// the address from that name, unless an endpoint is configured: then only the
// signature changes.
type bucketRegions struct {
	client *s3.Client
	next   s3.EndpointResolverV2
	known  sync.Map // a bucket's name to its region
}

// route is where an attempt was sent. ResolveEndpoint fills in the one in its context.
type route struct{ bucket, region string }

type routeKey struct{}

// ResolveEndpoint implements [s3.EndpointResolverV2].
func (b *bucketRegions) ResolveEndpoint(ctx context.Context, params s3.EndpointParameters) (smithyendpoints.Endpoint, error) {
	bucket := aws.ToString(params.Bucket)
	if region, ok := b.known.Load(bucket); ok {
		params.Region = aws.String(region.(string))
	}
	if sent, ok := ctx.Value(routeKey{}).(*route); ok {
		*sent = route{bucket, aws.ToString(params.Region)}
	}
	return b.next.ResolveEndpoint(ctx, params)
}

// register puts the redirect inside an attempt, so that it spends no retry.
func (b *bucketRegions) register(stack *middleware.Stack) error {
	return stack.Finalize.Insert(middleware.FinalizeMiddlewareFunc("athenaload.BucketRegion", b.redirect), "Retry", middleware.After)
}

func (b *bucketRegions) redirect(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput, middleware.Metadata, error) {
	request := in.Request.(*smithyhttp.Request)
	var sent route
	out, metadata, err := next.HandleFinalize(context.WithValue(ctx, routeKey{}, &sent), middleware.FinalizeInput{Request: request.Clone()})
	region := b.regionNamedBy(ctx, sent.bucket, err)
	if region == "" || region == sent.region || !smithyhttp.ValidHostLabel(region) {
		return out, metadata, err
	}
	b.known.Store(sent.bucket, region)
	if rewindErr := request.RewindStream(); rewindErr != nil {
		return out, metadata, errors.Join(err, rewindErr)
	}
	return next.HandleFinalize(ctx, in)
}

// regionNamedBy returns the bucket's region if err may come from asking in the wrong one, or else "".
func (b *bucketRegions) regionNamedBy(ctx context.Context, bucket string, err error) string {
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	// HeadBucket is only sent to ask for the region, below.
	if !ok || !mayBeWrongRegion(code(err), answer) || awsmiddleware.GetOperationName(ctx) == "HeadBucket" {
		return ""
	}
	if region := answer.Response.Header.Get("X-Amz-Bucket-Region"); region != "" {
		return region
	}
	// The question needs no permission. If it fails, the first error is the one to report.
	region, _ := manager.GetBucketRegion(ctx, b.client, bucket)
	return region
}

func mayBeWrongRegion(code string, answer *smithyhttp.ResponseError) bool {
	switch code {
	case "": // S3 did not answer
		return false
	case "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "BadRequest": // the last is either of them, for HEAD
		return true
	}
	return answer.HTTPStatusCode() == http.StatusMovedPermanently || answer.HTTPStatusCode() == http.StatusTemporaryRedirect
}
