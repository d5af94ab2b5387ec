package run

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/s3store"
)

var (
	scheme      = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+]+://|(?i:s3):)`)
	credentials = regexp.MustCompile(`^(\w+://)[^/:@]*:[^@]*@`)
	plainS3URL  = regexp.MustCompile(`^s3://[a-zA-Z0-9._-]+(/[^/\x00-\x1f]+)*/?$`)
)

// withoutCredentials hides the user and password of a URL, which would otherwise reach errors and results.
func withoutCredentials(path string) string {
	return credentials.ReplaceAllString(path, "${1}***@")
}

// absolute checks an s3:// URL, or resolves a local path.
func absolute(path string) (location.Location, error) {
	switch {
	case strings.HasPrefix(path, "~/"):
		// A config file has no shell to do this.
		home, err := os.UserHomeDir()
		return location.Location{Path: filepath.Join(home, path[1:])}, err
	case !scheme.MatchString(path):
		path, err := filepath.Abs(path)
		return location.Location{Path: path}, err
	case !plainS3URL.MatchString(path) || strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../"):
		return location.Location{}, fault.Config("%q is neither a local path nor s3://bucket/path, without an empty part, . or ..", withoutCredentials(path))
	}
	return location.Parse(path), nil
}

func tableFolder(path string) (location.Location, error) {
	folder, err := absolute(path)
	if info, err := os.Stat(folder.String()); err == nil && !info.IsDir() {
		return folder, fault.Config("%q is a file; name a folder for the table", folder)
	}
	return folder.Folder(), cmp.Or(err, s3store.CheckTableBucket(folder.Bucket))
}

func rejectsPath(path string, table location.Location) (string, error) {
	rejects, err := absolute(path)
	if err != nil {
		return "", fault.Config("--rejects: %w", err)
	}
	info, err := os.Stat(rejects.String())
	if strings.HasSuffix(path, "/") || rejects.Path == "" || err == nil && !info.Mode().IsRegular() {
		return "", fault.Config("--rejects %q must name a file or an object, such as rejects.ndjson", path)
	}
	if table.Holds(rejects) {
		return "", fault.Config("--rejects %q lies in the table's location, where queries would take it for data; put it elsewhere", path)
	}
	return rejects.String(), nil
}
