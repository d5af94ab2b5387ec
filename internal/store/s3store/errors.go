package s3store

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
)

// step is a kind of request: what it does, and the IAM actions that it needs.
type step struct {
	verb, actions string
	usesKMS       bool
}

var (
	reading        = step{"read", "s3:GetObject (and s3:ListBucket, without which S3 denies a read of a missing key)", true}
	listing        = step{"list", "s3:ListBucket", false}
	writing        = step{"write", "s3:PutObject", true}
	replacing      = step{"replace", "s3:PutObject and s3:GetObject", true}
	deleting       = step{"delete", "s3:DeleteObject and s3:GetObject", false}
	deletingBatch  = step{"delete objects in", deleting.actions, false}
	aborting       = step{"abort the upload of", "s3:AbortMultipartUpload", false}
	listingParts   = step{"look up the upload of", "s3:ListMultipartUploadParts", false}
	listingUploads = step{"list the uploads in", "s3:ListBucketMultipartUploads", false}
)

const (
	codeNoSuchKey    = "NoSuchKey"
	codeNoSuchUpload = "NoSuchUpload"
	codePrecondition = "PreconditionFailed"
	codeConflict     = "ConditionalRequestConflict"
	// An answer to HEAD has no body, so the SDK names it after its status.
	codeNotFound = "NotFound"
)

// code returns S3's code for err. It is "" for an answer from another service,
// such as the one that was asked for credentials.
func code(err error) string {
	if call, ok := errors.AsType[*smithy.OperationError](err); ok {
		if _, nested := errors.AsType[*smithy.OperationError](call.Err); nested {
			return ""
		}
	}
	return awsapi.Code(err)
}

// isPermanent reports whether the request would get the same answer again.
func isPermanent(err error) bool {
	if awsapi.Throttled(err) || slices.Contains([]string{"RequestTimeout", "BadDigest", "IncompleteBody", "ExpiredToken", "BadRequest", "Throttling"}, code(err)) {
		return false
	}
	if code(err) == "AccessDenied" { // it can come inside an HTTP 200
		return true
	}
	answer, ok := errors.AsType[*smithyhttp.ResponseError](err)
	if !ok || answer.Response == nil || answer.Response.Response == nil {
		return false
	}
	switch status := answer.HTTPStatusCode(); status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return status/100 == 4 || status == http.StatusMovedPermanently || status == http.StatusNotImplemented
	}
}

// describe says what failed and what would mend it.
func (s *Store) describe(during step, key string, err error) error {
	var remedy string
	switch code(err) {
	case "AccessDenied", "Forbidden":
		remedy = "; allow " + during.actions + " in the caller's IAM policy"
		if during.usesKMS && strings.HasPrefix(string(s.sse), "aws:kms") {
			remedy += ", and kms:GenerateDataKey and kms:Decrypt on the KMS key"
		}
		if s.owner != nil {
			remedy += ", and check that account " + *s.owner + " (--expected-bucket-owner) owns the bucket"
		}
	case "NoSuchBucket":
		remedy = "; create the bucket " + s.bucket + ", or check its name"
	case "PermanentRedirect", "MovedPermanently", "AuthorizationHeaderMalformed":
		remedy = "; the bucket is in another region, which the server does not name: give it with --region"
	}
	return fmt.Errorf("%s %s: %w%s", during.verb, s.URL(key), err, remedy)
}

// failure describes err, and marks it if it is a refusal.
func (s *Store) failure(during step, key string, err error) error {
	if isPermanent(err) {
		return fault.Mark(store.ErrRefused, s.describe(during, key, err))
	}
	return s.describe(during, key, err)
}

// writeFailure is failure for a conditional write. ErrRefused promises that
// nothing was written, which one attempt without a clear answer puts in doubt.
func (s *Store) writeFailure(key string, condition store.Condition, tries *attempts, err error) error {
	during := writing
	if condition.IfVersion != "" {
		during = replacing
	}
	switch {
	case code(err) == codePrecondition, code(err) == codeNoSuchKey && condition.IfVersion != "":
		return fmt.Errorf("%s: %w", s.URL(key), store.ErrPrecondition)
	case tries.mayHaveActed > 0 && tries.count > 1:
		return s.describe(during, key, err)
	}
	return s.failure(during, key, err)
}

// attempts watches the attempts of one call, which come one after another.
type attempts struct {
	next  s3.HTTPClient
	count int
	// mayHaveActed counts those that had their effect, or may have.
	mayHaveActed int
	// throttled counts those among them that very likely had none.
	throttled int
}

func (a *attempts) watch(o *s3.Options) { a.next, o.HTTPClient = o.HTTPClient, a }

func (a *attempts) Do(request *http.Request) (*http.Response, error) {
	response, err := a.next.Do(request)
	a.count++
	if err != nil || response.StatusCode/100 == 2 || response.StatusCode/100 == 5 {
		a.mayHaveActed++
	}
	if err == nil && response.StatusCode == http.StatusServiceUnavailable {
		a.throttled++
	}
	return response, err
}
