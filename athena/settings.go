package athena

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
)

const (
	defaultCatalog = "AwsDataCatalog"
	sseS3          = "AES256"
	sseKMS         = "aws:kms"
	sseDoubleKMS   = "aws:kms:dsse"
)

var (
	regionPattern    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)
	accountPattern   = regexp.MustCompile(`^\d{12}$`)
	rolePattern      = regexp.MustCompile(`^arn:[a-z-]+:iam::\d{12}:role/[!-~]+$`)
	sessionPattern   = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
	workgroupPattern = regexp.MustCompile(`^[\w.-]{1,128}$`)
	prefixPattern    = regexp.MustCompile(`^s3://[\w.-]+(/[^\x00-\x1f]*)?$`)
)

// checked returns the settings with their defaults filled in.
func (c Connection) checked() (Connection, error) {
	for _, field := range []struct {
		flag, value string
		pattern     *regexp.Regexp
		want        string
	}{
		{"--role-arn", c.RoleARN, rolePattern, "a role such as arn:aws:iam::123456789012:role/loader"},
		{"--role-session-name", c.RoleSessionName, sessionPattern, "2 to 64 letters, digits or _+=,.@-"},
		{"--workgroup", c.Workgroup, workgroupPattern, "1 to 128 letters, digits or _.-"},
		{"--query-results", c.QueryResults, prefixPattern, "a prefix such as s3://bucket/results/"},
		{"--expected-bucket-owner", c.ExpectedBucketOwner, accountPattern, "an account id of 12 digits"},
	} {
		if field.value != "" && !field.pattern.MatchString(field.value) {
			return c, fault.Config("%s %q is not %s", field.flag, field.value, field.want)
		}
	}
	if c.EndpointURL != "" && !isPlainEndpoint(c.EndpointURL) {
		// The value is not repeated, since a URL may hold a password.
		return c, fault.Config("--endpoint-url must be an http or https URL without a user or query, such as http://localhost:4566")
	}
	sse, known := map[string]string{"": "", "aes256": sseS3, sseKMS: sseKMS, sseDoubleKMS: sseDoubleKMS}[strings.ToLower(c.SSE)]
	switch {
	case !known:
		return c, fault.Config("--sse %q is not one of %s, %s, %s", c.SSE, sseS3, sseKMS, sseDoubleKMS)
	case sse == sseS3 && c.KMSKey != "":
		return c, fault.Config("--kms-key needs --sse %s or %s, not %s", sseKMS, sseDoubleKMS, sseS3)
	case (c.AccessKeyID == "") != (c.SecretAccessKey == ""), c.SessionToken != "" && c.AccessKeyID == "":
		return c, fault.Config("fixed credentials need both an access key id and a secret access key")
	case c.RoleSessionName != "" && c.RoleARN == "":
		return c, fault.Config("--role-session-name needs --role-arn")
	case c.AWS != nil && c.Profile != "":
		return c, fault.Config("a Profile has no effect on a ready aws.Config: set only one of them")
	case c.Throttling.Attempts < 0 || c.Throttling.FirstWait < 0 || c.Throttling.MaxWait < 0:
		return c, fault.Config("the attempts and waits of the throttling policy cannot be negative")
	}
	c.SSE = sse
	if c.KMSKey != "" {
		c.SSE = cmp.Or(sse, sseKMS)
	}
	if c.QueryResults != "" {
		c.QueryResults = strings.TrimSuffix(c.QueryResults, "/") + "/"
	}
	c.Workgroup = cmp.Or(c.Workgroup, "primary")
	c.Catalog = cmp.Or(c.Catalog, defaultCatalog)
	c.RoleSessionName = cmp.Or(c.RoleSessionName, "athenaload")
	return c, nil
}

// isEndpoint reports whether requests can be sent to the URL. An @ after the
// host is the sign of a password that holds a / or a #.
func isEndpoint(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" &&
		u.RawQuery == "" && !strings.Contains(u.Path+u.Fragment, "@")
}

// isPlainEndpoint reports whether the URL is an endpoint that names no user.
func isPlainEndpoint(text string) bool { return isEndpoint(text) && !strings.Contains(text, "@") }

func (c Connection) policy() awsapi.Policy {
	// The limits only keep sums from overflowing.
	const mostAttempts, longest = math.MaxInt32 / 4, math.MaxInt64 / 4
	return awsapi.Policy{
		Retries:          min(max(cmp.Or(c.MaxRetries, 3), 0), mostAttempts),
		ThrottleAttempts: min(cmp.Or(c.Throttling.Attempts, 8), mostAttempts),
		FirstWait:        cmp.Or(c.Throttling.FirstWait, time.Second),
		MaxWait:          min(cmp.Or(c.Throttling.MaxWait, 100*time.Second), longest),
		Jitter:           min(max(cmp.Or(c.Throttling.Jitter, time.Second), 0), longest),
	}
}

// resultConfiguration is nil if the workgroup decides everything.
func (c Connection) resultConfiguration() *types.ResultConfiguration {
	if c.QueryResults == "" && c.SSE == "" && c.ExpectedBucketOwner == "" {
		return nil
	}
	results := &types.ResultConfiguration{
		OutputLocation:      optional(c.QueryResults),
		ExpectedBucketOwner: optional(c.ExpectedBucketOwner),
	}
	switch c.SSE {
	case sseS3:
		results.EncryptionConfiguration = &types.EncryptionConfiguration{EncryptionOption: types.EncryptionOptionSseS3}
	case sseKMS, sseDoubleKMS:
		// Athena has no double encryption, and needs a key where S3 falls back on its own.
		results.EncryptionConfiguration = &types.EncryptionConfiguration{
			EncryptionOption: types.EncryptionOptionSseKms,
			KmsKey:           aws.String(cmp.Or(c.KMSKey, "alias/aws/s3")),
		}
	}
	return results
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
