// Package awsapi is what every AWS client of the project shares: one retry
// policy, and one reading of the services' errors.
package awsapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Athena reports Glue's errors as a MetadataException whose message ends with
// Glue's code. Anchoring keeps a table's name from passing for one.
var wrappedCode = regexp.MustCompile(`\(Service: [^()]*; Status Code: \d+; Error Code: (\w+);[^()]*\)\s*$`)

// Code returns the service's code for err, looking inside a MetadataException,
// or "" if the service that was called did not answer.
func Code(err error) string {
	if _, ok := errors.AsType[*credentialsError](err); ok {
		return ""
	}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return ""
	}
	if answer.ErrorCode() == "MetadataException" {
		return cmp.Or(WrappedCode(answer.ErrorMessage()), answer.ErrorCode())
	}
	return answer.ErrorCode()
}

// WrappedCode returns Glue's code at the end of one of Athena's messages, or "".
func WrappedCode(message string) string {
	if match := wrappedCode.FindStringSubmatch(message); match != nil {
		return match[1]
	}
	return ""
}

// NotFound reports whether Glue said that the thing asked for does not exist.
func NotFound(err error) bool {
	return Code(err) == "EntityNotFoundException"
}

// Denied reports whether a request failed for lack of a permission.
func Denied(err error) bool {
	code := Code(err)
	return code == "AccessDenied" || code == "AccessDeniedException" || code == "Forbidden"
}

// unreachable reports whether no connection to the service could be made.
func unreachable(err error) bool {
	_, fromProvider := errors.AsType[*credentialsError](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && !fromProvider && failure.Op == "dial" && !errors.Is(err, context.Canceled)
}

// unrecognised reports whether the service did not accept the credentials themselves.
func unrecognised(err error) bool {
	return slices.Contains([]string{
		"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken",
		"UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException",
	}, Code(err))
}

// ExplainDenial adds the remedy to a denial of the IAM actions. No IAM policy
// mends one by Lake Formation, which only its message tells apart.
func ExplainDenial(err error, actions string) error {
	if strings.Contains(strings.ToLower(err.Error()), "lake formation permission") {
		return fmt.Errorf("%w (have a Lake Formation administrator grant the caller that permission on the database, table or location)", err)
	}
	return fmt.Errorf("%w (allow %s in the caller's IAM policy)", err, actions)
}

// Throttled reports whether a service asked for fewer requests.
func Throttled(err error) bool {
	code := Code(err)
	// An answer to HEAD has no body, so S3's SlowDown shows only in its status.
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && code == "ServiceUnavailable" {
		request := answer.Response.Request
		return request != nil && request.Method == http.MethodHead
	}
	return ThrottleCode(code)
}

// ThrottleCode reports whether an error code asks for fewer requests.
func ThrottleCode(code string) bool {
	return code == "ThrottlingException" || code == "TooManyRequestsException" || code == "SlowDown"
}

// action returns the IAM action that an operation needs. It is "" for S3, whose
// actions are not named after its operations: the S3 store names those.
func action(service, operation string) string {
	switch service {
	case "Athena":
		return "athena:" + operation
	case "STS":
		return "sts:" + operation
	case "Glue":
		switch operation {
		case "BatchUpdatePartition":
			return "glue:BatchUpdatePartition and glue:UpdatePartition"
		case "BatchGetPartition":
			return "glue:BatchGetPartition and glue:GetPartition"
		}
		return "glue:" + operation
	}
	return ""
}

// MaxStatementBytes is the longest statement that Athena takes.
const MaxStatementBytes = 262144
