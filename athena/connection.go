// Package athena runs queries in Amazon Athena and looks up its tables.
package athena

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Connection says how to reach Athena, Glue and S3. Its zero value uses the
// SDK's own AWS_* variables and shared files, and the primary workgroup.
type Connection struct {
	// AWS, if set, replaces the SDK's search for a region and credentials.
	AWS *aws.Config `json:"-"`

	Region      string
	Profile     string
	EndpointURL string
	// AccessKeyID, SecretAccessKey and SessionToken are fixed credentials.
	AccessKeyID     string
	SecretAccessKey string `json:"-"`
	SessionToken    string `json:"-"`
	// RoleARN is a role to assume. Its credentials refresh themselves.
	RoleARN         string
	RoleSessionName string

	Workgroup string
	// QueryResults is the s3:// prefix for Athena's results, if the workgroup has none.
	QueryResults string
	// Catalog is AwsDataCatalog, or an Athena data catalog that stands for another account's Glue.
	Catalog string

	// SSE encrypts objects and query results: AES256, aws:kms or aws:kms:dsse.
	SSE string
	// KMSKey is the key for SSE, and implies aws:kms.
	KMSKey string
	// ExpectedBucketOwner is the account that must own the table's and the results' buckets.
	ExpectedBucketOwner string
	// RequesterPays accepts the charges for reading inputs from a requester-pays bucket.
	RequesterPays bool

	// MaxRetries is how often a request is repeated after a transient fault.
	// Zero means 3, and a negative number never.
	MaxRetries int
	// Throttling paces the retries of requests that S3, Athena or Glue throttled.
	Throttling ThrottlePolicy
}

// hidden stands in for a secret.
const hidden = "xxxxx"

// publicConnection is a Connection without its secrets, and without the methods that remove them.
type publicConnection Connection

func (c Connection) withoutSecrets() publicConnection {
	for _, secret := range []*string{&c.SecretAccessKey, &c.SessionToken} {
		if *secret != "" {
			*secret = hidden
		}
	}
	if c.AWS != nil {
		c.AWS = &aws.Config{Region: c.AWS.Region}
	}
	// In a URL that Connect refuses, a password or token could be anywhere.
	if c.EndpointURL != "" && !isPlainEndpoint(c.EndpointURL) {
		c.EndpointURL = hidden
	}
	return publicConnection(c)
}

// Format prints the connection without its secrets, under every verb.
func (c Connection) Format(f fmt.State, verb rune) {
	fmt.Fprintf(f, fmt.FormatString(f, verb), c.withoutSecrets())
}

// MarshalJSON encodes the connection without its secrets.
func (c Connection) MarshalJSON() ([]byte, error) { return json.Marshal(c.withoutSecrets()) }

// ThrottlePolicy is a doubling wait with jitter. A zero field takes its default.
type ThrottlePolicy struct {
	Attempts  int           // in all; 8
	FirstWait time.Duration // 1 s
	MaxWait   time.Duration // 100 s
	Jitter    time.Duration // the most added to a wait; 1 s, or none if negative
}
