package shape

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"math/big"
	"regexp"
	"strings"
	"sync"

	"github.com/itchyny/gojq"
)

// mostOutput bounds the rows of one record, in bytes, so that an endless program fails before memory does.
const mostOutput = 64 << 20

// program is a compiled jq program. It has no loader of modules, environment or inputs, so it sees only its record.
type program struct {
	code     *gojq.Code
	usesHMAC bool
	// written has the place, from 1, of each key that the program's text puts in an object.
	written map[string]int
	lookups
}

// writtenKey finds the keys of objects in a program as gojq prints it. A false find can only change the order of keys.
var writtenKey = regexp.MustCompile(`[{,] \$?("[^"\\]*"|\w+)`)

func compile(text, key string) (*program, error) {
	query, err := gojq.Parse(text)
	if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
		return nil, fmt.Errorf("%w, at byte %d of the program", err, syntax.Offset)
	} else if err != nil {
		return nil, err
	}
	p := &program{written: map[string]int{}, lookups: findLookups(query.String())}
	for _, match := range writtenKey.FindAllStringSubmatch(query.String(), -1) {
		if name := strings.Trim(match[1], `"`); p.written[name] == 0 {
			p.written[name] = len(p.written) + 1
		}
	}
	rounding, err := gojq.Parse(exactRounding)
	if err != nil {
		return nil, err
	}
	query.FuncDefs = append(rounding.FuncDefs, query.FuncDefs...)
	withIsInteger := gojq.WithFunction("_is_integer", 0, 0, isInteger)
	if p.code, err = gojq.Compile(query, withIsInteger, gojq.WithFunction("hmac", 0, 0, newHMAC(key))); err != nil {
		return nil, err
	}
	_, errWithout := gojq.Compile(query, withIsInteger)
	p.usesHMAC = errWithout != nil
	return p, nil
}

// exactRounding leaves integers as they are. The functions of gojq would take them through a double.
const exactRounding = `
	def _floor: floor; def floor: if _is_integer then . else _floor end;
	def _ceil: ceil; def ceil: if _is_integer then . else _ceil end;
	def _round: round; def round: if _is_integer then . else _round end;
	def _trunc: trunc; def trunc: if _is_integer then . else _trunc end;
	.`

func isInteger(value any, _ []any) any {
	switch value := value.(type) {
	case int, *big.Int:
		return true
	case json.Number:
		return !strings.ContainsAny(string(value), ".eE")
	}
	return false
}

// newHMAC returns jq's function hmac. It hashes a string's text and any other value's JSON, so 7 and "7" get one pseudonym.
func newHMAC(key string) func(any, []any) any {
	macs := sync.Pool{New: func() any { return hmac.New(sha256.New, []byte(key)) }}
	return func(value any, _ []any) any {
		if value == nil {
			return nil
		}
		mac := macs.Get().(hash.Hash)
		defer macs.Put(mac)
		mac.Reset()
		if text, isText := value.(string); isText {
			mac.Write([]byte(text))
		} else {
			encoded, _ := gojq.Marshal(value) // It never fails.
			mac.Write(encoded)
		}
		return hex.EncodeToString(mac.Sum(nil))
	}
}

// KeyCheck returns what a table keeps to notice another key. It has only 32 bits,
// and testing a guess against it costs far more than testing one against a pseudonym.
func KeyCheck(key string) (string, error) {
	check, err := pbkdf2.Key(sha256.New, key, []byte("athenaload hmac key check"), 50_000, sha256.Size)
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(check[:4]), nil
}

// lowerKeys is a program that puts all keys in lower case.
const lowerKeys = `walk(if type == "object" then with_entries(.key |= ascii_downcase) else . end)`

// runProgram writes the rows that the program gives for a record: all of them, or none if it fails.
func (s *Shaper) runProgram(i int) int {
	if s.text.At(i) != '{' {
		return s.refuseNonObject(i)
	}
	if s.jq == nil {
		s.jq = newRunner(s)
	}
	record, end := s.jq.decodeRecord(i)
	if end < 0 {
		return end
	}
	start := len(s.out.data)
	for results := s.plan.program.code.RunWithContext(s.ctx, record); ; {
		result, more := results.Next()
		if halt, halted := result.(*gojq.HaltError); !more || halted && halt.Value() == nil {
			break
		}
		if err, failed := result.(error); failed {
			return s.refuse(i, "--jq fails on the record: "+withoutValues(err),
				"correct the record, or let the program expect it, as with select, or with a fallback such as (fromjson? // .); jq's whole message is left out, since it quotes values")
		}
		row, isObject := result.(map[string]any)
		if !isObject {
			return s.refuse(i, "--jq gives a value of type "+gojq.TypeOf(result)+", but a row must be an object",
				"let the program give objects, as with {value: .} or .[], and empty for no row")
		}
		if !s.jq.encodeObject(row, s.jq.root, 1) || len(s.out.data)-start > mostOutput {
			return s.refuse(i, "--jq gives more than 64 MiB for the record, or nests values too deeply", "let the program give less")
		}
		if s.jq.missed != "" {
			remedy := "name that spelling in the program too"
			if !strings.Contains(s.jq.missed, ".") {
				remedy += ", or start it with " + lowerKeys + " |"
			}
			return s.refuse(i, fmt.Sprintf("has the key %q, which --jq spells in another way, so hmac could miss its value", s.jq.missed),
				remedy+"; athenaload alter --jq changes a table's program")
		}
		s.endLine(i)
	}
	if len(s.out.data) == start {
		s.filter(i)
	}
	return end
}

var (
	// plainFailure and failedFunction match the starts of gojq's messages, before any value.
	plainFailure   = regexp.MustCompile(`^(cannot (add|subtract|multiply|divide|modulo|negate|iterate over)|expected an? (object|array|string|number))\b`)
	failedFunction = regexp.MustCompile(`^(@?\w+)(?:\(| cannot be applied to)`)
)

// withoutValues says as much of an error as is certain to hold nothing from a record.
func withoutValues(err error) string {
	if _, raised := errors.AsType[gojq.ValueError](err); raised {
		return "it raises an error"
	}
	if start := plainFailure.FindString(err.Error()); strings.HasPrefix(start, "cannot") {
		return "it " + start + " a value there"
	} else if start != "" {
		return "it " + start
	}
	if match := failedFunction.FindStringSubmatch(err.Error()); match != nil {
		return match[1] + " cannot be applied to a value there"
	}
	return "a value does not suit it"
}
