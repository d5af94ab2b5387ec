// Package smoke is a short test of loads and queries in a real AWS account.
// It runs only under the build tag "aws"; see docs/aws.md.
package smoke
