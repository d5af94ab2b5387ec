package athena

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/athena"
	"github.com/aws/aws-sdk-go-v2/service/athena/types"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/athenaload/athenaload/internal/awsapi"
	"github.com/athenaload/athenaload/internal/fault"
)

const (
	parallelRequests = 256
	// replyTimeout turns a connection that went silent into a transient fault.
	replyTimeout = 2 * time.Minute
	// renewEarly keeps a role's credentials from expiring during a slow request.
	renewEarly = 5 * time.Minute

	noCredentials = "no usable AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a --profile, or run `aws sso login`"
)

// Client reaches Athena and its catalog. It is safe for concurrent use.
type Client struct {
	settings Connection
	config   aws.Config
	// transport is nil if the HTTP client is of the caller's own making.
	transport *http.Transport
	athena    *sdk.Client
	glue      *glue.Client
	catalogID atomic.Pointer[string]
}

// Connect checks the settings and reads the SDK's variables and shared files.
// It sends no request: credentials are fetched when they are first needed.
func Connect(ctx context.Context, connection Connection) (*Client, error) {
	settings, err := connection.checked()
	if err != nil {
		return nil, err
	}
	cfg, err := settings.baseConfig(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkEndpoints(cfg); err != nil {
		return nil, err
	}
	client := &Client{settings: settings}
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = awshttp.NewBuildableClient()
	}
	if standard, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		client.transport = pooledTransport(standard)
		cfg.HTTPClient = &http.Client{
			Transport: client.transport,
			Timeout:   standard.GetTimeout(),
			// A signed request is good for one host only.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	settings.policy().Install(&cfg)
	cfg.Credentials = awsapi.Explain(cfg.Credentials, noCredentials)
	if settings.RoleARN != "" {
		cfg.Credentials = assumeRole(cfg, settings)
	}
	client.settings.SecretAccessKey, client.settings.SessionToken = "", ""
	client.config, client.athena, client.glue = cfg, sdk.NewFromConfig(cfg), glue.NewFromConfig(cfg)
	return client, nil
}

// baseConfig finds the region, the endpoint and the caller's own credentials.
func (c Connection) baseConfig(ctx context.Context) (aws.Config, error) {
	var fixed aws.CredentialsProvider
	if c.AccessKeyID != "" {
		fixed = credentials.NewStaticCredentialsProvider(c.AccessKeyID, c.SecretAccessKey, c.SessionToken)
	}
	var cfg aws.Config
	if c.AWS != nil {
		cfg = c.AWS.Copy()
	} else {
		var err error
		cfg, err = config.LoadDefaultConfig(ctx, config.WithRegion(c.Region), config.WithSharedConfigProfile(c.Profile),
			config.WithBaseEndpoint(c.EndpointURL), config.WithCredentialsProvider(fixed), config.WithLogger(logging.Nop{}))
		if err != nil {
			return cfg, fault.Config("cannot read the AWS settings (check --profile, the AWS_* variables and ~/.aws/config): %w", err)
		}
	}
	if fixed != nil {
		cfg.Credentials = fixed
	}
	if c.EndpointURL != "" {
		// As the first source, it also wins over the variables for single services.
		cfg.BaseEndpoint = &c.EndpointURL
		cfg.ConfigSources = append([]any{config.LoadOptions{BaseEndpoint: c.EndpointURL}}, cfg.ConfigSources...)
	}
	cfg.Region = cmp.Or(c.Region, cfg.Region)
	switch {
	case cfg.Region == "":
		return cfg, fault.Config("no AWS region: give --region, set AWS_REGION, or name a --profile that has one")
	case !regionPattern.MatchString(cfg.Region):
		return cfg, fault.Config("--region %q is not a region such as us-east-1", cfg.Region)
	case cfg.Credentials == nil:
		return cfg, fault.Config("the aws.Config has no Credentials")
	}
	return cfg, nil
}

// checkEndpoints refuses a malformed endpoint from the SDK's variables or shared
// files. The SDK's own error would repeat it, with any password in it.
func checkEndpoints(cfg aws.Config) error {
	for _, endpoint := range []*string{
		s3.NewFromConfig(cfg).Options().BaseEndpoint, glue.NewFromConfig(cfg).Options().BaseEndpoint,
		sdk.NewFromConfig(cfg).Options().BaseEndpoint, sts.NewFromConfig(cfg).Options().BaseEndpoint,
	} {
		if endpoint != nil && !isEndpoint(*endpoint) {
			return fault.Config("an endpoint in the AWS_ENDPOINT_URL variables, the profile or the aws.Config is not an http or https URL without a query, such as http://localhost:4566")
		}
	}
	return nil
}

// pooledTransport keeps what the SDK configured, such as AWS_CA_BUNDLE.
func pooledTransport(standard *awshttp.BuildableClient) *http.Transport {
	transport := standard.GetTransport()
	transport.MaxIdleConnsPerHost = max(transport.MaxIdleConnsPerHost, parallelRequests)
	transport.MaxIdleConns = max(transport.MaxIdleConns, 2*parallelRequests)
	transport.ResponseHeaderTimeout = cmp.Or(transport.ResponseHeaderTimeout, replyTimeout)
	return transport
}

func assumeRole(cfg aws.Config, c Connection) aws.CredentialsProvider {
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), c.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = c.RoleSessionName
		o.Duration = time.Hour
	})
	cache := aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
	return awsapi.Explain(cache, "cannot assume --role-arn "+c.RoleARN+", whose trust policy must admit the caller")
}

// Config returns the region, credentials, endpoint and retry policy, for
// making clients of other services.
func (c *Client) Config() aws.Config { return c.config.Copy() }

// Close drops the client's idle network connections.
func (c *Client) Close() {
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
}

// CatalogID returns the CatalogId that Glue knows [Connection.Catalog] by, or
// nil for the caller's own. A catalog that is not a Glue catalog is refused.
func (c *Client) CatalogID(ctx context.Context) (*string, error) {
	name := c.settings.Catalog
	if strings.EqualFold(name, defaultCatalog) {
		return nil, nil
	}
	if id := c.catalogID.Load(); id != nil {
		return aws.String(*id), nil
	}
	out, err := c.athena.GetDataCatalog(ctx, &sdk.GetDataCatalogInput{Name: &name, WorkGroup: &c.settings.Workgroup})
	if awsapi.Code(err) == "InvalidRequestException" {
		return nil, fault.Config("--catalog %q is not a data catalog of Athena in %s: %w", name, c.config.Region, err)
	}
	if err != nil {
		return nil, fmt.Errorf("look up --catalog %q: %w", name, err)
	}
	found := cmp.Or(out.DataCatalog, &types.DataCatalog{})
	id := found.Parameters["catalog-id"]
	// An id with a colon names a catalog within Glue, such as S3 Tables or Redshift.
	if found.Type != types.DataCatalogTypeGlue || !accountPattern.MatchString(id) {
		return nil, fault.Config("--catalog %q (type %s) is not an account's Glue catalog: use %s, or a GLUE catalog whose catalog-id is an account",
			name, found.Type, defaultCatalog)
	}
	c.catalogID.Store(&id)
	return aws.String(id), nil
}

// ResultLocation returns the s3:// prefix that Athena will write results to,
// and fails if there is none. It returns "" if Athena manages the results, or
// if only the workgroup knows and the caller may not read its settings.
func (c *Client) ResultLocation(ctx context.Context) (string, error) {
	name, own := c.settings.Workgroup, c.settings.QueryResults
	out, err := c.athena.GetWorkGroup(ctx, &sdk.GetWorkGroupInput{WorkGroup: &name})
	switch {
	case awsapi.Denied(err):
		return own, nil
	case awsapi.Code(err) == "InvalidRequestException":
		return "", fault.Config("--workgroup %q is not a workgroup in %s: %w", name, c.config.Region, err)
	case err != nil:
		return "", fmt.Errorf("look up --workgroup %q: %w", name, err)
	}
	group := cmp.Or(out.WorkGroup, &types.WorkGroup{})
	if group.State == types.WorkGroupStateDisabled {
		return "", fault.Config("workgroup %q is disabled: enable it, or name another with --workgroup", name)
	}
	settings := cmp.Or(group.Configuration, &types.WorkGroupConfiguration{})
	if managed := settings.ManagedQueryResultsConfiguration; managed != nil && managed.Enabled {
		return "", nil
	}
	groupLocation := aws.ToString(cmp.Or(settings.ResultConfiguration, &types.ResultConfiguration{}).OutputLocation)
	location := cmp.Or(own, groupLocation)
	if aws.ToBool(settings.EnforceWorkGroupConfiguration) {
		location = cmp.Or(groupLocation, own)
	}
	if location == "" {
		return "", fault.Config("workgroup %q has no location for query results: give --query-results s3://bucket/prefix/, or another --workgroup (a load can use --register glue, which needs neither)", name)
	}
	return strings.TrimSuffix(location, "/") + "/", nil
}
