package input

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/athenaload/athenaload/internal/write/spill"
)

const (
	// maxArchiveDepth is how many archives may lie one within another.
	maxArchiveDepth = 3
	// zipMemory is the size of the largest zip archive that is copied to memory rather than to a file.
	zipMemory = 1 << 20

	zipEndMagic  = "PK\x05\x06"
	zipBzip2     = 12 // the number of that method
	zipEncrypted = 1  // the flag of an encrypted member
)

func isZip(head []byte) bool { return hasPrefix(head, "PK\x03\x04") || hasPrefix(head, zipEndMagic) }

// isTar takes the magic of POSIX and that of GNU. Each ends in a zero byte, so no JSON has it.
func isTar(head []byte) bool {
	const at = 257
	return len(head) > at && (hasPrefix(head[at:], "ustar\x00") || hasPrefix(head[at:], "ustar  \x00"))
}

// copyAndReadZip is for an archive that can only be read in order. Its list of members is at its end.
func (w *worker) copyAndReadZip(p part, t *text) error {
	copied := spill.NewFile(w.options.TempDir, zipMemory)
	defer func() { _ = copied.Close() }() // It is only a temporary file.
	if _, err := io.Copy(copied, t); err != nil {
		if t.err == nil || errors.Is(t.err, io.EOF) {
			return w.stored.note(err) // The copy is at fault.
		}
		return err
	}
	return w.readZip(p, copied, copied.Size())
}

// readZip reads the members in the order of their names, as a folder's files are read.
func (w *worker) readZip(p part, stored io.ReaderAt, size int64) error {
	archive, err := zip.NewReader(stored, size)
	if errors.Is(err, zip.ErrFormat) {
		return &damageError{p.name, 1, "this zip archive is cut off or damaged; fetch or write it again"}
	} else if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // No member is written anywhere.
		return err
	}
	if alone, err := isOneZip(stored, size); err != nil {
		return err
	} else if !alone {
		return &damageError{p.name, 1, "this is not one zip archive, but several that were joined or one that is cut off; give each archive whole and by itself"}
	}
	if slices.ContainsFunc(archive.File, func(member *zip.File) bool { return member.Name == "[Content_Types].xml" }) {
		return &damageError{p.name, 1, "this is an Excel or other Office file, not JSON; convert it to JSON first"}
	}
	archive.RegisterDecompressor(zip.Deflate, w.inflate(p.depth))
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	archive.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	slices.SortStableFunc(archive.File, func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) })
	for _, member := range archive.File {
		// Some Windows programs write backslashes. A member that was read from a pipe has the mode of one.
		name := strings.ReplaceAll(member.Name, `\`, "/")
		if member.Mode()&(fs.ModeDir|fs.ModeSymlink) != 0 || strings.HasSuffix(name, "/") {
			continue
		}
		if err := w.readMember(p, name, func() (io.ReadCloser, error) { return openZipped(member) }); err != nil {
			return err
		}
	}
	return nil
}

// isOneZip reports whether the last end record lies where its own offsets put it. Of joined archives the library reads only one.
func isOneZip(stored io.ReaderAt, size int64) (bool, error) {
	const endRecord, locator, endRecord64, longestComment = 22, 20, 56, 65535
	tail := make([]byte, min(size, locator+endRecord+longestComment))
	start := size - int64(len(tail))
	if n, err := stored.ReadAt(tail, start); n < len(tail) {
		return false, err
	}
	order, at := binary.LittleEndian, bytes.LastIndex(tail, []byte(zipEndMagic))
	switch {
	case at < 0 || len(tail)-at < endRecord:
		return false, nil
	case at >= locator && hasPrefix(tail[at-locator:], "PK\x06\x07"):
		// In Zip64 a locator comes first, with the offset of a longer end record before it.
		return int64(order.Uint64(tail[at-locator+8:]))+endRecord64+locator == start+int64(at), nil
	}
	listSize, listOffset := order.Uint32(tail[at+12:]), order.Uint32(tail[at+16:])
	return int64(listOffset)+int64(listSize) == start+int64(at), nil
}

// inflate returns a decompressor that uses the same memory for one member after another.
func (w *worker) inflate(depth int) zip.Decompressor {
	d := w.decoder(depth)
	return func(packed io.Reader) io.ReadCloser {
		if d.inflater == nil {
			d.inflater = flate.NewReader(packed)
		} else {
			_ = d.inflater.(flate.Resetter).Reset(packed, nil) // It reads nothing, and cannot fail.
		}
		return d.inflater
	}
}

func openZipped(member *zip.File) (io.ReadCloser, error) {
	if member.Flags&zipEncrypted != 0 {
		return nil, errors.New("it is encrypted; unpack the archive first")
	}
	content, err := member.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return nil, fmt.Errorf("it is packed with zip's method %d, and only Deflate, bzip2 and zstd are read; unpack the archive first", member.Method)
	}
	return content, err
}

// readTar reads the members in the archive's order, which is the only one that it can be read in.
func (w *worker) readTar(p part, t *text) error {
	for archive := tar.NewReader(unending{t}); ; {
		member, err := archive.Next()
		switch {
		case err == io.EOF: // A wrapped EOF is a broken connection.
			more, err := skipPadding(t)
			if !more {
				return err
			}
			archive = tar.NewReader(unending{t}) // Archives that were joined follow one another.
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return fmt.Errorf("unpack tar: %w", err)
		case member.Typeflag == tar.TypeReg || member.Typeflag == tar.TypeGNUSparse:
			if err := w.readMember(p, member.Name, func() (io.ReadCloser, error) { return io.NopCloser(archive), nil }); err != nil {
				return err
			}
		}
	}
}

// unending takes the end of its bytes for a fault. The library would take a tar archive that lacks its end mark for whole.
type unending struct{ from io.Reader }

func (u unending) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if err == io.EOF { // A wrapped EOF is a broken connection.
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// skipPadding takes the zeros that end a tar archive, and reports whether anything follows.
func skipPadding(t *text) (more bool, _ error) {
	for {
		head, err := t.peek(magicWindow)
		if len(head) == 0 {
			return false, err
		}
		if slices.ContainsFunc(head, func(b byte) bool { return b != 0 }) {
			return true, nil
		}
		t.skip(len(head))
	}
}

// readMember reads one file of an archive, unless a scan of a folder would leave it out.
func (w *worker) readMember(archive part, name string, open func() (io.ReadCloser, error)) error {
	name = strings.TrimPrefix(path.Clean("/"+name), "/")
	p := part{name: archive.name + "/" + name, file: archive.file + "/" + name, depth: archive.depth + 1}
	if w.options.Exclude.match(name, p.name, p.file) || w.options.HoldsNoData != nil && w.options.HoldsNoData(p.name) {
		return nil
	}
	if hiddenPath, hiddenName := hiddenPart(name, ""); hiddenPath != "" {
		if !isMarker(hiddenName) {
			w.unit.skipped.add(skippedName{w.unit.first, p.name})
		}
		return nil
	}
	if p.depth > maxArchiveDepth {
		return &damageError{archive.name, 1, fmt.Sprintf("archives lie more than %d deep here; unpack the outer ones first", maxArchiveDepth)}
	}
	if !w.options.IgnoreFolderKeys {
		p.folders = addFolderKeys(archive.folders, name)
	}
	content, err := open()
	if err != nil {
		return explain(p.name, err)
	}
	defer func() { _ = content.Close() }() // It was only read.
	return explain(p.name, w.readPart(p, w.decoder(p.depth).stored.reset(cancellable{w.pass.ctx, content})))
}
