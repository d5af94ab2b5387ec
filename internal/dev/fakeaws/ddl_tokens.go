package fakeaws

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedNameToken
	literalToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string // without quotes or escapes
}

var (
	tokenPattern  = regexp.MustCompile(`(?s)^(?:\s+|--[^\n]*|\w+|` + "`(?:[^`]|``)*`" + `|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[(),.<>:=])`)
	escapePattern = regexp.MustCompile(`(?s)\\(?:u[0-9a-fA-F]{4}|[01][0-7]{2}|.)`)

	// Hive drops the backslash before any other character.
	escapes = map[string]string{`\0`: "\x00", `\b`: "\b", `\n`: "\n", `\r`: "\r", `\t`: "\t", `\Z`: "\x1a", `\%`: `\%`, `\_`: `\_`}

	// The words that Athena's DDL takes as names only in backticks.
	reservedWords = strings.Fields(`all alter and array as authorization between bigint binary boolean both by case cache cast
		char column conf constraint commit create cross cube current current_date current_timestamp cursor database date
		dayofweek decimal delete describe distinct div double drop else end exchange exists extended external extract false
		fetch float floor following for foreign from full function grant group grouping having if import in inner insert int
		integer intersect interval into is join lateral left less like local macro map more none not null numeric of on only
		or order out outer over partialscan partition percent preceding precision preserve primary procedure range reads
		reduce regexp references revoke right rlike rollback rollup row rows select set smallint start table tablesample then
		time timestamp to transform trigger true truncate unbounded union uniquejoin update user using utc_timestamp values
		varchar views when where window with`)
)

func unescape(escape string) string {
	if text, found := escapes[escape]; found {
		return text
	}
	if r, _, rest, err := strconv.UnquoteChar(escape, 0); len(escape) >= len(`\000`) && err == nil && rest == "" {
		return string(r)
	}
	return escape[1:]
}

// parser reads Hive DDL. After its first error it sees only the statement's end.
type parser struct {
	tokens []token
	err    error
}

func newParser(sql string) *parser {
	p := &parser{}
	for sql != "" {
		text := tokenPattern.FindString(sql)
		if text == "" {
			p.fail("unexpected text at %.20q", sql)
			break
		}
		sql = sql[len(text):]
		switch text[0] {
		case ' ', '\t', '\n', '\r', '\f', '-':
		case '`':
			p.tokens = append(p.tokens, token{quotedNameToken, strings.ReplaceAll(text[1:len(text)-1], "``", "`")})
		case '\'', '"':
			p.tokens = append(p.tokens, token{literalToken, escapePattern.ReplaceAllStringFunc(text[1:len(text)-1], unescape)})
		case '(', ')', ',', '.', '<', '>', ':', '=':
			p.tokens = append(p.tokens, token{symbolToken, text})
		default:
			p.tokens = append(p.tokens, token{wordToken, text})
		}
	}
	return p
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf("ParseException: "+format, args...)
	}
	p.tokens = nil
}

func (p *parser) peek() token {
	if len(p.tokens) == 0 {
		return token{endToken, "<EOF>"}
	}
	return p.tokens[0]
}

func (p *parser) next() token {
	t := p.peek()
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// accept consumes the keywords or symbols if they all come next.
func (p *parser) accept(words ...string) bool {
	if len(p.tokens) < len(words) {
		return false
	}
	for i, word := range words {
		if t := p.tokens[i]; t.kind != wordToken && t.kind != symbolToken || !strings.EqualFold(t.text, word) {
			return false
		}
	}
	p.tokens = p.tokens[len(words):]
	return true
}

func (p *parser) expect(words ...string) {
	if !p.accept(words...) {
		p.fail("expected %s at %q", strings.Join(words, " "), p.peek().text)
	}
}

func (p *parser) name() string {
	t := p.next()
	name := strings.ToLower(t.text)
	switch {
	case t.kind == quotedNameToken && name != "":
	case t.kind != wordToken:
		p.fail("expected a name at %q", t.text)
	case name[0] == '_' || strings.Trim(name, "0123456789") == "" || slices.Contains(reservedWords, name):
		p.fail("%q is a name only in backticks", t.text)
	}
	return name
}

// literal joins adjacent literals, which is why a doubled quote vanishes in Hive.
func (p *parser) literal() string {
	if p.peek().kind != literalToken {
		p.fail("expected a string at %q", p.peek().text)
	}
	var text strings.Builder
	for p.peek().kind == literalToken {
		text.WriteString(p.next().text)
	}
	return text.String()
}

func (p *parser) number(least, most int) int {
	t := p.next()
	n, err := strconv.Atoi(t.text)
	if t.kind != wordToken || err != nil || n < least || n > most {
		p.fail("expected a number from %d to %d at %q", least, most, t.text)
	}
	return n
}

// list calls item for each member of a non-empty, comma-separated list in brackets.
func (p *parser) list(open, end string, item func()) {
	p.expect(open)
	for more := true; more; more = p.accept(",") {
		item()
	}
	p.expect(end)
}
