package input

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/semaphore"

	"github.com/athenaload/athenaload/internal/store/location"
)

const (
	pieceSize  = 2 << 20
	aheadBytes = 5 * pieceSize
	// aheadPieces hides the latency of some thousands of small objects a second.
	aheadPieces = 192
	// tailSize is the step in which the end of a range's last line is fetched.
	tailSize = 128 << 10
)

// readAhead fetches the spans of objects as pieces, concurrently. Pieces get their
// room in the order of reading, so those that are needed next never wait for later ones.
type readAhead struct {
	ctx    context.Context
	client *s3.Client
	room   *semaphore.Weighted
	spare  sync.Pool // of *[pieceSize]byte
	group  *sync.WaitGroup
	// idle reaches a goroutine that has no piece to fetch. They are kept, because
	// growing a new one's stack for the SDK would add half to the cost of a request.
	idle chan *piece
}

type piece struct {
	source *Source
	at     int64
	data   []byte
	err    error
	ready  chan struct{}
}

func newReadAhead(ctx context.Context, s3Client func() (*s3.Client, error), group *sync.WaitGroup) (*readAhead, error) {
	client, err := connect(s3Client)
	if err != nil {
		return nil, err
	}
	a := &readAhead{ctx: ctx, client: client, room: semaphore.NewWeighted(aheadBytes), group: group, idle: make(chan *piece)}
	a.spare.New = func() any { return new([pieceSize]byte) }
	return a, nil
}

// roomFor makes a small piece count for enough that there are no more than aheadPieces.
func roomFor(size int64) int64 { return max(size, aheadBytes/aheadPieces) }

// open returns an object's reader, which waits for what request fetches.
func (a *readAhead) open(source Source) *object {
	span := source.span()
	queue := make(chan *piece, aheadBytes/pieceSize+1) // more than there is room for
	return &object{ctx: a.ctx, client: a.client, source: source, at: span.Start, ahead: a, queue: queue, aheadEnd: span.End}
}

// request starts to fetch each piece of an object as there is room for it.
func (a *readAhead) request(o *object) error {
	for at := o.source.span().Start; at < o.aheadEnd; at += pieceSize {
		size := min(pieceSize, o.aheadEnd-at)
		if err := a.room.Acquire(a.ctx, roomFor(size)); err != nil {
			return err
		}
		p := &piece{source: &o.source, at: at, ready: make(chan struct{})}
		if size == pieceSize {
			p.data = a.spare.Get().(*[pieceSize]byte)[:]
		} else {
			p.data = make([]byte, size)
		}
		o.queue <- p
		select {
		case a.idle <- p:
		default:
			a.group.Go(func() { a.fetchAll(p) })
		}
	}
	return nil
}

// fetchAll fetches a piece, and then others until the requests have ended.
func (a *readAhead) fetchAll(p *piece) {
	for ; p != nil; p = <-a.idle {
		p.err = fetch(a.ctx, a.client, *p.source, p.at, p.data)
		close(p.ready)
	}
}

// endRequests follows the last request.
func (a *readAhead) endRequests() { close(a.idle) }

func (a *readAhead) release(p *piece) {
	if len(p.data) == pieceSize {
		a.spare.Put((*[pieceSize]byte)(p.data))
	}
	a.room.Release(roomFor(int64(len(p.data))))
}

// object reads from the queue up to aheadEnd, and past that on demand.
type object struct {
	ctx      context.Context
	client   *s3.Client
	source   Source
	at       int64 // where the next piece starts
	ahead    *readAhead
	queue    chan *piece
	aheadEnd int64
	queued   *piece // holds unread, if that came from the queue
	unread   []byte
}

func (o *object) Read(p []byte) (int, error) {
	if len(o.unread) == 0 {
		if err := o.nextPiece(); err != nil {
			return 0, err
		}
	}
	n := copy(p, o.unread)
	o.unread = o.unread[n:]
	return n, nil
}

func (o *object) nextPiece() error {
	o.release()
	switch {
	case o.at >= o.source.Size:
		return io.EOF
	case o.at < o.aheadEnd:
		select {
		case o.queued = <-o.queue:
		case <-o.ctx.Done():
			return o.ctx.Err()
		}
		<-o.queued.ready
		if o.queued.err != nil {
			return o.queued.err
		}
		o.unread = o.queued.data
	default:
		data := make([]byte, min(tailSize, o.source.Size-o.at))
		if err := fetch(o.ctx, o.client, o.source, o.at, data); err != nil {
			return err
		}
		o.unread = data
	}
	o.at += int64(len(o.unread))
	return nil
}

// release gives back the piece that was last read.
func (o *object) release() {
	if o.queued != nil {
		o.ahead.release(o.queued)
	}
	o.queued, o.unread = nil, nil
}

// fetch fills data from an offset. The SDK retries a request but not its body,
// so a broken body is resumed here, until as many attempts in a row bring nothing.
func fetch(ctx context.Context, client *s3.Client, source Source, at int64, data []byte) error {
	for fruitless := 0; ; {
		body, err := get(ctx, client, source, at, int64(len(data)))
		if err != nil {
			return err
		}
		n, err := io.ReadFull(body, data)
		if err == nil {
			// Reading to the end frees the connection for the next request.
			_, _ = io.CopyN(io.Discard, body, 1)
			_ = body.Close()
			return nil
		}
		_ = body.Close()
		at, data = at+int64(n), data[n:]
		if n > 0 {
			fruitless = 0
		}
		fruitless++
		if fruitless >= client.Options().Retryer.MaxAttempts() || ctx.Err() != nil {
			return fmt.Errorf("the connection broke at byte %d: %w", at, err)
		}
	}
}

// get asks by ETag, and by version only if the object has been replaced,
// since that takes a permission of its own (s3:GetObjectVersion).
func get(ctx context.Context, client *s3.Client, source Source, at, size int64) (io.ReadCloser, error) {
	place := location.Parse(source.Path)
	request := &s3.GetObjectInput{Bucket: &place.Bucket, Key: &place.Path, Range: aws.String(fmt.Sprintf("bytes=%d-%d", at, at+size-1))}
	if source.ETag != "" {
		request.IfMatch = &source.ETag
	}
	quiet := func(o *s3.Options) { o.DisableLogOutputChecksumValidationSkipped = true }
	reply, err := client.GetObject(ctx, request, quiet)
	if status := httpStatus(err); status == http.StatusPreconditionFailed || status == http.StatusNotFound || status == http.StatusRequestedRangeNotSatisfiable {
		if source.VersionID == "" {
			return nil, errChanged
		}
		request.VersionId = &source.VersionID
		if reply, err = client.GetObject(ctx, request, quiet); err != nil {
			return nil, fmt.Errorf("%w (%w)", errChanged, err)
		}
	}
	if err != nil {
		return nil, err
	}
	if etag := strings.Trim(aws.ToString(reply.ETag), `"`); etag != "" && source.ETag != "" && etag != strings.Trim(source.ETag, `"`) {
		err = errChanged
	} else if at > 0 && !strings.HasPrefix(aws.ToString(reply.ContentRange), fmt.Sprintf("bytes %d-", at)) {
		err = fmt.Errorf("the store ignored a request for the bytes from %d on", at)
	}
	if err != nil {
		_ = reply.Body.Close()
		return nil, err
	}
	return reply.Body, nil
}
