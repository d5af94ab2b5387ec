package s3store

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/s3/manager"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/athenaload/athenaload/internal/store"
)

// partsInFlight is per upload. It also bounds the disk that large parts take.
const partsInFlight = 4

// transfer runs one upload through the SDK's upload manager, up to but not
// including its completion. It is both the manager's client and its source of parts.
//
// Given a stream, the manager would keep several whole parts in memory for each
// upload. Given a seekable body, it asks a provider for each part's buffer. So a
// file of several parts is presented as a body of the greatest possible length;
// the provider supplies each part as the writer fills it, from the store's pool,
// and then endOfFile, on which the client stops the manager.
type transfer struct {
	store   *Store
	key     string
	fullKey *string
	mark    string
	started func(store.Upload)

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup // the manager, when it is in the background

	full     chan *part    // nil until the first part is full
	slots    chan struct{} // one for each part between send and release
	provided sync.WaitGroup

	mu      sync.Mutex
	failure error
	id      string
	parts   []store.Part
}

func (t *transfer) upload() store.Upload {
	t.mu.Lock()
	defer t.mu.Unlock()
	return store.Upload{Key: t.key, ID: t.id}
}

// fail stops the transfer. Errors that follow from the stop are not kept.
func (t *transfer) fail(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() == nil {
		t.failure = err
		t.cancel()
	}
}

func (t *transfer) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure != nil {
		return t.failure
	}
	return t.ctx.Err()
}

// send takes over a part of a file that has a full one.
func (t *transfer) send(p *part) {
	if t.full == nil {
		t.full, t.slots = make(chan *part), make(chan struct{}, partsInFlight)
		// One byte more would make the manager choose a larger part size.
		longest := io.NewSectionReader(unread{}, 0, t.store.maxParts*t.store.partSize-1)
		t.running.Go(func() { t.run(longest, t) })
	}
	select {
	case t.slots <- struct{}{}:
		select {
		case t.full <- p:
			return
		case <-t.ctx.Done():
		}
	case <-t.ctx.Done():
	}
	p.release()
}

// finish sends the last part, which may be empty, and waits for them all.
func (t *transfer) finish(last *part) {
	if t.full == nil {
		t.run(last.seal(), nil)
		last.release()
		return
	}
	if last.size > 0 {
		t.send(last)
	}
	close(t.full)
	t.running.Wait()
}

func (t *transfer) run(body io.ReadSeeker, provider manager.ReadSeekerWriteToProvider) {
	in := t.store.putInput(t.fullKey, body)
	in.Metadata = map[string]string{markName: t.mark}
	uploader := manager.Uploader{ //nolint:staticcheck // its successor has no stable release
		S3:                         heldBack{t},
		PartSize:                   t.store.partSize,
		Concurrency:                partsInFlight,
		BufferProvider:             provider,
		RequestChecksumCalculation: aws.RequestChecksumCalculationWhenRequired, // the input names the algorithm
		LeavePartsOnError:          true,                                       // its own abort would use the cancelled context
	}
	if _, err := uploader.Upload(t.ctx, in); err != nil && !errors.Is(err, errEndOfFile) { //nolint:staticcheck // as above
		t.fail(err)
	}
}

// GetWriteTo implements [manager.ReadSeekerWriteToProvider].
func (t *transfer) GetWriteTo(io.ReadSeeker) (manager.ReadSeekerWriteTo, func()) {
	select {
	case p, more := <-t.full:
		if more {
			t.provided.Add(1)
			return p.seal(), func() {
				p.release()
				<-t.slots
				t.provided.Done()
			}
		}
	case <-t.ctx.Done():
	}
	// Once stopped, the manager would skip the parts in its queue.
	t.provided.Wait()
	return endOfFile{}, func() {}
}

type endOfFile struct{ partReader }

var errEndOfFile = errors.New("every part is sent")

// unread is a body of which only the length is used.
type unread struct{}

func (unread) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// heldBack is the manager's client. It uploads parts but completes no upload, so nothing becomes visible.
type heldBack struct{ *transfer }

// PutObject makes a small file an upload of one part.
func (c heldBack) PutObject(ctx context.Context, in *s3.PutObjectInput, options ...func(*s3.Options)) (*s3.PutObjectOutput, error) {
	created, err := c.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
		Bucket: in.Bucket, Key: in.Key, ExpectedBucketOwner: in.ExpectedBucketOwner, ChecksumAlgorithm: in.ChecksumAlgorithm,
		Metadata: in.Metadata, ServerSideEncryption: in.ServerSideEncryption, SSEKMSKeyId: in.SSEKMSKeyId,
	}, options...)
	if err != nil {
		return nil, err
	}
	_, err = c.UploadPart(ctx, &s3.UploadPartInput{
		Bucket: in.Bucket, Key: in.Key, ExpectedBucketOwner: in.ExpectedBucketOwner, ChecksumAlgorithm: in.ChecksumAlgorithm,
		UploadId: created.UploadId, PartNumber: aws.Int32(1), Body: in.Body,
	}, options...)
	return &s3.PutObjectOutput{}, err
}

func (c heldBack) CreateMultipartUpload(ctx context.Context, in *s3.CreateMultipartUploadInput, options ...func(*s3.Options)) (*s3.CreateMultipartUploadOutput, error) {
	if err := c.store.requests.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.store.requests.Release(1)
	ctx, cancel := store.Outlive(ctx, cleanupTimeout)
	defer cancel()

	var tries attempts
	began := time.Now()
	out, err := c.store.client.CreateMultipartUpload(ctx, in, append([]func(*s3.Options){tries.watch}, options...)...)
	if err == nil && aws.ToString(out.UploadId) == "" {
		err = errors.New("the answer names no upload")
	}
	// An attempt whose answer was lost may have started an upload whose ID nobody knows.
	lost := tries.mayHaveActed - tries.throttled
	if err == nil {
		lost--
		c.mu.Lock()
		c.id = *out.UploadId
		c.mu.Unlock()
		if c.started != nil {
			c.started(c.upload())
		}
	}
	if lost > 0 {
		c.store.abortStrays(ctx, c.upload(), began, lost)
	}
	if err != nil {
		return nil, c.store.failure(writing, c.key, err)
	}
	return out, nil
}

func (c heldBack) UploadPart(ctx context.Context, in *s3.UploadPartInput, options ...func(*s3.Options)) (*s3.UploadPartOutput, error) {
	if _, end := in.Body.(endOfFile); end {
		return nil, errEndOfFile
	}
	if err := c.store.requests.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.store.requests.Release(1)
	out, err := c.store.client.UploadPart(ctx, in, options...)
	if err != nil {
		// The manager may be waiting for a part, and would tell the writer late.
		if code(err) == codeNoSuchUpload {
			c.fail(c.store.uploadGone(c.key))
		}
		c.fail(c.store.failure(writing, c.key, err))
		return nil, err
	}

	sent := store.Part{ETag: aws.ToString(out.ETag)}
	if in.ChecksumAlgorithm != "" {
		sent.CRC32 = aws.ToString(out.ChecksumCRC32)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.parts) < int(*in.PartNumber) {
		c.parts = append(c.parts, store.Part{})
	}
	c.parts[*in.PartNumber-1] = sent
	return out, nil
}

// CompleteMultipartUpload is left to [Store.Complete].
func (heldBack) CompleteMultipartUpload(context.Context, *s3.CompleteMultipartUploadInput, ...func(*s3.Options)) (*s3.CompleteMultipartUploadOutput, error) {
	return &s3.CompleteMultipartUploadOutput{}, nil
}

// AbortMultipartUpload is left to the writer.
func (heldBack) AbortMultipartUpload(context.Context, *s3.AbortMultipartUploadInput, ...func(*s3.Options)) (*s3.AbortMultipartUploadOutput, error) {
	return &s3.AbortMultipartUploadOutput{}, nil
}
