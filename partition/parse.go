package partition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/schema"
)

// Parse reads a comma-separated list of keys. Each is a path such as country
// or ship.country, or a transform: year(path), month(path), day(path), hour(path),
// bucket(N, path) or truncate(N, path). "name=" before a key names its column.
func Parse(list string) ([]Key, error) {
	var keys []Key
	for _, text := range split(list) {
		key, err := parseKey(text)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", strings.TrimSpace(text), err)
		}
		if slices.ContainsFunc(keys, func(k Key) bool { return k.Name == key.Name }) {
			return nil, fmt.Errorf("%s is given twice; drop one, or name it as in other=%s", key.Name, strings.TrimSpace(text))
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// split cuts at the commas outside parentheses and backticks.
func split(list string) []string {
	if strings.TrimSpace(list) == "" {
		return nil
	}
	var parts []string
	start, enclosed, quoted := 0, false, false
	for i, c := range list {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '(' || c == ')':
			enclosed = c == '('
		case c == ',' && !enclosed:
			parts, start = append(parts, list[start:i]), i+1
		}
	}
	return append(parts, list[start:])
}

var (
	named  = regexp.MustCompile("^([^=(`]+)=(.*)$")
	called = regexp.MustCompile(`^\s*(\w+)\s*\((.*)\)\s*$`)
)

func parseKey(text string) (Key, error) {
	key := Key{Transform: Identity}
	if parts := named.FindStringSubmatch(text); parts != nil {
		key.Name, text = schema.ColumnName(strings.TrimSpace(parts[1])), parts[2]
	}
	if parts := called.FindStringSubmatch(text); parts != nil {
		key.Transform = Transform(strings.ToLower(parts[1]))
		var err error
		if text, err = key.arguments(split(parts[2])); err != nil {
			return key, err
		}
	}
	steps, rest, err := fieldpath.Cut(text, "()=")
	if err == nil && rest != "" {
		err = errors.New("write a column, a path such as ship.country, or name=day(path)")
	}
	if err != nil {
		return key, err
	}
	for _, step := range steps {
		if step.Into != schema.Struct {
			return key, errors.New("a row needs one value to go by, so the path cannot enter an array or a map")
		}
		key.Source = append(key.Source, step.Name)
	}
	if key.Name == "" {
		suffix := map[Transform]string{Identity: "", Truncate: "_trunc"}
		ending, ok := suffix[key.Transform]
		if !ok {
			ending = "_" + string(key.Transform)
		}
		key.Name = schema.ColumnName(strings.Join(key.Source, "_") + ending)
	}
	return key, nil
}

// arguments checks the transform, takes its width, and returns the path's text.
func (k *Key) arguments(arguments []string) (string, error) {
	if k.Transform != Bucket && k.Transform != Truncate {
		if !k.Transform.Temporal() && k.Transform != Identity {
			return "", errors.New("the transforms are year, month, day, hour and, for Iceberg, bucket and truncate")
		}
		if len(arguments) != 1 {
			return "", fmt.Errorf("write %s(path)", k.Transform)
		}
		return arguments[0], nil
	}
	// Athena puts the number first, and Trino last.
	for i, argument := range arguments {
		if width, err := strconv.ParseInt(strings.TrimSpace(argument), 10, 32); err == nil && width > 0 && len(arguments) == 2 {
			k.Width = int(width)
			return arguments[1-i], nil
		}
	}
	return "", fmt.Errorf("write %s(N, path), with N above zero", k.Transform)
}

// String returns the key as Parse takes it.
func (k Key) String() string {
	path := strings.Join(k.Source, ".")
	switch {
	case k.IsColumn():
		return path
	case k.Transform == Identity:
		return k.Name + "=" + path
	case k.Width > 0:
		return fmt.Sprintf("%s=%s(%d, %s)", k.Name, k.Transform, k.Width, path)
	}
	return fmt.Sprintf("%s=%s(%s)", k.Name, k.Transform, path)
}
