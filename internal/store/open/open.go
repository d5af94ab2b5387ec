// Package open picks the store for a location.
package open

import (
	"fmt"
	"path/filepath"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/disk"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/s3store"
	"github.com/athenaload/athenaload/internal/table/target"
)

// Table returns the store at the request's location.
func Table(request target.Request) (store.Store, error) { return At(request, request.Location) }

// At returns the store at an s3://bucket/path/ or an absolute folder, with the
// request's client and upload settings. It sends no request and touches no file.
func At(request target.Request, folder string) (store.Store, error) {
	if !location.Parse(folder).OnS3() {
		if !filepath.IsAbs(folder) {
			return nil, fmt.Errorf("%q is neither an s3:// URL nor an absolute folder", folder)
		}
		return disk.New(folder), nil
	}
	if request.Client == nil {
		return nil, fmt.Errorf("%s needs a connection to AWS", folder)
	}
	objects, err := s3store.New(s3store.NewClient(request.Client.Config()), folder, s3store.Options{
		Connection: request.Connection, PartSize: request.PartSize, Memory: request.Memory, TempDir: request.TempDir,
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}
