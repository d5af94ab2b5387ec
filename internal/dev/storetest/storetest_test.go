package storetest_test

import (
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
	"github.com/athenaload/athenaload/internal/dev/storetest"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/disk"
	"github.com/athenaload/athenaload/internal/store/s3store"
)

func TestDisk(t *testing.T) {
	storetest.Run(t, storetest.Subject{New: func(t *testing.T) func(string) store.Store {
		root := t.TempDir()
		return func(name string) store.Store { return disk.New(filepath.Join(root, name)) }
	}})
}

func onS3(t *testing.T, config aws.Config, root string, options s3store.Options) func(string) store.Store {
	client := s3store.NewClient(config)
	options.PartSize, options.TempDir = storetest.PartSize, t.TempDir()
	return func(name string) store.Store {
		s, err := s3store.New(client, root+name, options)
		if err != nil {
			t.Error(err)
		}
		return s
	}
}

func TestS3InProcess(t *testing.T) {
	storetest.Run(t, storetest.Subject{New: func(t *testing.T) func(string) store.Store {
		fake := fakeaws.Start(t, fakeaws.Options{PageSize: 2})
		options := s3store.Options{}
		options.Connection.KMSKey, options.Connection.ExpectedBucketOwner = "alias/lake", fakeaws.Account
		return onS3(t, fake.Config("test"), "s3://"+fakeaws.Bucket+"/tables/", options)
	}})
}

func TestS3OverSocketWithLittleMemory(t *testing.T) {
	storetest.Run(t, storetest.Subject{New: func(t *testing.T) func(string) store.Store {
		fake := fakeaws.Start(t, fakeaws.Options{ListUploadsByExactKey: true})
		return onS3(t, fake.SocketConfig("test"), "s3://"+fakeaws.Bucket+"/", s3store.Options{Memory: 1 << 20})
	}})
}
