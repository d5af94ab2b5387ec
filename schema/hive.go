package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/columns/limit"
)

// parser reads Hive's column syntax.
type parser struct {
	text string
	at   int
}

func (p *parser) columns() ([]Field, error) {
	var fields []Field
	enclosed := p.take('(')
	for !p.atEnd() && (!enclosed || p.text[p.at] != ')') {
		f, err := p.field(1)
		if err != nil && f.Name == "create" && len(fields) == 0 && strings.Contains(strings.ToLower(p.text), "table") {
			return nil, errors.New("this is a whole CREATE TABLE statement; keep only its list of columns")
		} else if err != nil {
			return nil, err
		}
		fields = append(fields, f)
		end := len(strings.TrimRightFunc(p.text[:p.at], unicode.IsSpace))
		if !p.take(',') && !p.atEnd() && p.text[p.at] != ')' && !strings.ContainsAny(p.text[end:p.at], "\r\n") {
			return nil, p.expected("a comma or a new line after column " + f.Name)
		}
	}
	if enclosed && (!p.take(')') || !p.atEnd()) {
		return nil, p.expected("a final )")
	}
	return fields, nil
}

func (p *parser) field(depth int) (Field, error) {
	name, err := p.name()
	if err != nil {
		return Field{}, err
	}
	p.take(':')
	f := Field{Name: strings.ToLower(name)}
	f.Type, err = p.typ(depth)
	if err != nil {
		return f, fmt.Errorf("%s: %w", name, err)
	}
	for err == nil {
		switch {
		case p.clause("comment", `'"`):
			f.Comment, err = p.literal()
		case p.clause("keys", "("):
			f.Keys, err = p.keys()
		default:
			return f, nil
		}
	}
	return f, err
}

// clause takes the keyword only if one of opening follows, since a column may have its name.
func (p *parser) clause(keyword, opening string) bool {
	start := p.at
	if strings.EqualFold(p.word(), keyword) && !p.atEnd() && strings.IndexByte(opening, p.text[p.at]) >= 0 {
		return true
	}
	p.at = start
	return false
}

func (p *parser) keys() ([]string, error) {
	var keys []string
	for more := p.take('('); more; more = p.take(',') {
		key, err := p.literal()
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	if !p.take(')') {
		return nil, p.expected(") after the keys")
	}
	return keys, nil
}

func (p *parser) typ(depth int) (Type, error) {
	word := strings.ToLower(p.word())
	if word == "" {
		return Type{}, p.expected("a type")
	}
	t := Type{Kind: Kind(word)}
	var err error
	switch t.Kind {
	case "integer":
		t.Kind = Int
	case Char, Varchar:
		err = p.numbers(&t.Length)
	case Decimal:
		t.Precision = 10
		err = p.numbers(&t.Precision, &t.Scale)
	case Array, Map, Struct:
		t, err = p.nested(t.Kind, depth+1)
	default:
	}
	if err != nil {
		return t, err
	}
	if err := t.check(); err != nil {
		return t, p.located(err)
	}
	return t, nil
}

func (p *parser) nested(kind Kind, depth int) (Type, error) {
	t := Type{Kind: kind}
	if depth > limit.Depth {
		return t, p.located(fmt.Errorf("nesting passes the depth limit of %d", limit.Depth))
	}
	if !p.take('<') {
		return t, nil
	}
	for more := !p.atEnd() && p.text[p.at] != '>'; more; more = p.take(',') {
		var f Field
		var err error
		if kind == Struct {
			f, err = p.field(depth)
		} else {
			f.Type, err = p.typ(depth)
		}
		if err != nil {
			return t, err
		}
		t.Fields = append(t.Fields, f)
	}
	switch {
	case !p.take('>'):
		return t, p.expected("a comma or >")
	case kind == Array && len(t.Fields) == 1:
		return ArrayOf(t.Fields[0].Type), nil
	case kind == Map && len(t.Fields) == 2:
		return MapOf(t.Fields[0].Type, t.Fields[1].Type), nil
	}
	return t, nil
}

// numbers reads an optional list in parentheses, of at most len(into) numbers.
func (p *parser) numbers(into ...*int) error {
	if !p.take('(') {
		return nil
	}
	for i, target := range into {
		if i > 0 && !p.take(',') {
			break
		}
		start := p.at
		n, err := strconv.Atoi(p.word())
		if err != nil {
			p.at = start
			return p.expected("a number")
		}
		*target = n
	}
	if !p.take(')') {
		return p.expected(")")
	}
	return nil
}

func (p *parser) name() (string, error) {
	if !p.atEnd() && (p.text[p.at] == '`' || p.text[p.at] == '"') {
		return p.quoted(false)
	}
	name := p.run(func(r rune) bool { return !unicode.IsSpace(r) && !strings.ContainsRune(":,<>()'", r) })
	if name == "" {
		return "", p.expected("a column name")
	}
	return name, nil
}

func (p *parser) literal() (string, error) {
	if p.atEnd() || (p.text[p.at] != '\'' && p.text[p.at] != '"') {
		return "", p.expected("text in quotes")
	}
	return p.quoted(true)
}

// quoted reads from the quote at hand to its twin. A doubled quote stands for one.
func (p *parser) quoted(backslashes bool) (string, error) {
	quote := p.text[p.at]
	var text strings.Builder
	for i := p.at + 1; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == quote && (i+1 == len(p.text) || p.text[i+1] != quote):
			p.at = i + 1
			return text.String(), nil
		case c == '\n' && !backslashes:
			return "", p.located(fmt.Errorf("the %c that opens a name is not closed on its line", quote))
		case c == quote:
			i++
			text.WriteByte(quote)
		case c == '\\' && backslashes && i+1 < len(p.text):
			r, _, rest, err := strconv.UnquoteChar(p.text[i:], quote)
			if err != nil {
				continue // Hive drops a backslash that escapes nothing.
			}
			text.WriteRune(r)
			i = len(p.text) - len(rest) - 1
		default:
			text.WriteByte(c)
		}
	}
	return "", p.located(fmt.Errorf("the opening %c is never closed", quote))
}

func (p *parser) word() string {
	return p.run(nameRune)
}

func (p *parser) run(in func(rune) bool) string {
	p.atEnd()
	start := p.at
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.text[start:], in))
	return p.text[start:p.at]
}

func (p *parser) take(c byte) bool {
	start := p.at
	if !p.atEnd() && p.text[p.at] == c {
		p.at++
		return true
	}
	p.at = start
	return false
}

// atEnd skips spaces and comments, and reports whether the text has run out.
func (p *parser) atEnd() bool {
	for {
		rest := strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace)
		p.at = len(p.text) - len(rest)
		if !strings.HasPrefix(rest, "--") {
			return rest == ""
		}
		p.at = len(p.text) - len(strings.TrimLeftFunc(rest, func(r rune) bool { return r != '\n' && r != '\r' }))
	}
}

func (p *parser) expected(what string) error {
	if p.atEnd() {
		return p.located(fmt.Errorf("expected %s, but the text ends", what))
	}
	found, _, _ := strings.Cut(p.text[p.at:], "\n")
	if utf8.RuneCountInString(found) > 20 {
		found = string([]rune(found)[:20])
	}
	return p.located(fmt.Errorf("expected %s, but found %q", what, strings.TrimSpace(found)))
}

func (p *parser) located(err error) error {
	if !strings.Contains(strings.TrimSpace(p.text), "\n") {
		return err
	}
	return fmt.Errorf("line %d: %w", 1+strings.Count(p.text[:p.at], "\n"), err)
}
