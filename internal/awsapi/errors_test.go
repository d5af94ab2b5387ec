package awsapi

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

func TestConnectionFailuresNameTheSettingsToCheck(t *testing.T) {
	for words, cause := range map[string]error{
		"--endpoint-url": &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED},
		"--profile":      &smithy.GenericAPIError{Code: "SignatureDoesNotMatch"},
	} {
		_, _, err := call(t.Context(), middleware.InitializeInput{}, middleware.InitializeHandlerFunc(
			func(context.Context, middleware.InitializeInput) (middleware.InitializeOutput, middleware.Metadata, error) {
				return middleware.InitializeOutput{}, middleware.Metadata{}, cause
			}))
		if !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v; want %s named", err, words)
		}
	}
}

func TestLakeFormationsDenialAsksForAGrant(t *testing.T) {
	ctx := awsmiddleware.SetServiceID(t.Context(), "Glue")
	for message, wantGrant := range map[string]bool{
		"Insufficient Lake Formation permission(s): Required Alter on orders": true,
		"User: loader is not authorized to perform: glue:UpdateTable":         false,
	} {
		cause := &smithy.GenericAPIError{Code: "AccessDeniedException", Message: message}
		_, _, err := call(ctx, middleware.InitializeInput{}, middleware.InitializeHandlerFunc(
			func(context.Context, middleware.InitializeInput) (middleware.InitializeOutput, middleware.Metadata, error) {
				return middleware.InitializeOutput{}, middleware.Metadata{}, cause
			}))
		if !Denied(err) || strings.Contains(err.Error(), "grant") != wantGrant || strings.Contains(err.Error(), "IAM") == wantGrant {
			t.Error(err)
		}
	}
}
