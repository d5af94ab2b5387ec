package schema

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Parse reads a schema file, in either of two syntaxes.
//
// Hive's is a list of "name type", separated by commas or new lines. A column or
// struct field may be followed by COMMENT 'text', and by KEYS ('key', ...) to
// name the JSON keys that it takes. A line's remainder after -- is ignored.
//
// JSON is an array, or a sequence, of {"name", "type", "comment", "keys"}.
func Parse(data []byte) ([]Field, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var fields []Field
	if text := bytes.TrimSpace(data); bytes.HasPrefix(text, []byte("[")) || bytes.HasPrefix(text, []byte("{")) {
		fields, err = parseJSON(data)
	} else {
		fields, err = (&parser{text: string(data)}).columns()
	}
	if err != nil {
		return nil, err
	}
	return Normalize(fields)
}

// ParseType reads one type in Hive syntax. Struct fields keep their names, in lower case.
func ParseType(text string) (Type, error) {
	p := &parser{text: text}
	t, err := p.typ(1)
	if err == nil && !p.atEnd() {
		err = p.expected("the end of the type")
	}
	return t, err
}

const jsonForm = `a schema in JSON is a list such as [{"name": "id", "type": "bigint"}]`

type jsonColumn struct {
	Name, Type, Comment string
	Keys                []string
}

func parseJSON(data []byte) ([]Field, error) {
	var columns []jsonColumn
	decoder := json.NewDecoder(bytes.NewReader(data))
	var err error
	for err == nil {
		if bytes.HasPrefix(bytes.TrimSpace(data[decoder.InputOffset():]), []byte("[")) {
			var some []jsonColumn
			err = decoder.Decode(&some)
			columns = append(columns, some...)
			continue
		}
		var one jsonColumn
		err = decoder.Decode(&one)
		if err == nil {
			columns = append(columns, one)
		}
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%s cannot be a JSON %s", cmp.Or(strings.ToLower(wrong.Field), "a column"), wrong.Value)
	}
	if !errors.Is(err, io.EOF) {
		offset := decoder.InputOffset()
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			offset = min(syntax.Offset, int64(len(data)))
		}
		return nil, fmt.Errorf("line %d: %w; %s", 1+bytes.Count(data[:offset], []byte("\n")), err, jsonForm)
	}
	fields := make([]Field, len(columns))
	for i, c := range columns {
		if c.Name == "" || strings.TrimSpace(c.Type) == "" {
			return nil, fmt.Errorf(`column %d needs a "name" and a "type"; %s`, i+1, jsonForm)
		}
		t, err := ParseType(c.Type)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		fields[i] = Field{Name: c.Name, Type: t, Comment: c.Comment, Keys: c.Keys}
	}
	return fields, nil
}
