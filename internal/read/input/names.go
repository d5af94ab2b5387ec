package input

import (
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/partition"
)

// Exclusions are the globs of --exclude.
type Exclusions []string

func (e Exclusions) check() error {
	for _, glob := range e {
		if glob == "" || !doublestar.ValidatePattern(filepath.ToSlash(glob)) {
			return fault.Config("--exclude %q is not a glob such as '*.md5' or 'logs/**/old'", glob)
		}
	}
	return nil
}

// match reports whether a file, or a folder above it, is left out. below is its path from the input that
// was named, in which a glob may match at any depth. A glob with a slash may also match one of its whole names.
func (e Exclusions) match(below string, names ...string) bool {
	for _, glob := range e {
		glob = strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(glob), "./"), "/")
		if _, found := match("**/"+glob, below); found {
			return true
		}
		// The folders above the input have no say unless the glob spells them out.
		if !strings.Contains(glob, "/") || strings.HasPrefix(glob, "**/") {
			continue
		}
		for _, name := range names {
			name = strings.TrimPrefix(filepath.ToSlash(name), "./")
			if doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob+"/**", name) {
				return true
			}
		}
	}
	return false
}

// addFolderKeys returns outer and the key=value folders of a file's path. Of two with one key the inner stays.
func addFolderKeys(outer []FolderKey, path string) []FolderKey {
	keys := outer
	for folder := range strings.SplitSeq(path[:strings.LastIndexByte(path, '/')+1], "/") {
		key, value, _ := strings.Cut(folder, "=")
		// Writers escape an equals sign, and give no empty value. Base64 ends in one or two.
		if key == "" || value == "" || strings.Contains(value, "=") {
			continue
		}
		next := FolderKey{Key: unescape(key), Null: value == partition.HiveNull}
		if !next.Null {
			next.Value = unescape(value)
		}
		keys = append(slices.DeleteFunc(slices.Clone(keys), func(k FolderKey) bool { return k.Key == next.Key }), next)
	}
	return keys
}

var escapedByte = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescape leaves a percent sign that starts no escape, as Hive does.
func unescape(name string) string {
	return strings.ToValidUTF8(escapedByte.ReplaceAllStringFunc(name, func(escape string) string {
		text, _ := url.PathUnescape(escape) // The pattern has checked it.
		return text
	}), "\ufffd")
}

// MaskFolders returns a path, or a message with paths in it, with *** for the value of each key=value name whose key is hidden.
func MaskFolders(text string, hidden func(key string) bool) string {
	names := strings.Split(text, "/")
	for i, name := range names {
		start := hiddenValue(name, hidden)
		if start < 0 {
			continue
		}
		// A folder's value may have any character. After the last slash, the rest of a message may follow.
		rest := ""
		if end := endOfName.FindStringIndex(name[start:]); end != nil && i == len(names)-1 {
			rest = name[start+end[0]:]
		}
		names[i] = name[:start] + "***" + rest
	}
	return strings.Join(names, "/")
}

var endOfName = regexp.MustCompile(`[:;,"] |"$`)

// hiddenValue returns where the value of a hidden key starts, or -1. In a message, a key may follow a space or a quote.
func hiddenValue(name string, hidden func(key string) bool) int {
	for start := range len(name) {
		if start > 0 && name[start-1] != ' ' && name[start-1] != '"' {
			continue
		}
		if key, _, paired := strings.Cut(name[start:], "="); paired && key != "" && hidden(unescape(key)) {
			return start + len(key) + 1
		}
	}
	return -1
}

// pathKeys makes the keys that stand for paths wherever those are compared with a table's record. A key has a digest in place
// of the names up to the last key=value, so it holds no value that must be hidden, and stays the same whichever keys are.
type pathKeys struct {
	// folder and digest are kept from the last path, since a folder's files come together.
	folder string
	digest []byte
}

func (k *pathKeys) appendKey(dst []byte, path string) []byte {
	end := strings.LastIndexByte(path, '=')
	if end < 0 {
		return append(dst, path...)
	}
	if name := strings.IndexByte(path[end:], '/'); name >= 0 {
		end += name
	} else {
		end = len(path)
	}
	if path[:end] != k.folder {
		sum := sha256.Sum256([]byte(path[:end]))
		k.folder, k.digest = path[:end], base64.RawURLEncoding.AppendEncode(append(k.digest[:0], '='), sum[:16])
	}
	return append(append(dst, k.digest...), path[end:]...)
}
