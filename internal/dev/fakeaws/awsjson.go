package fakeaws

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// Glue and Athena speak JSON whose names are those of the SDK's struct fields,
// so handlers take and return the SDK's own types. Only times differ: the wire
// has epoch seconds where encoding/json has text.

// jsonRequest is what a handler may need beside its input.
type jsonRequest struct {
	*exchange
	fault Fault
}

type jsonHandler func(jsonRequest) ([]byte, *apiError)

func handler[In, Out any](handle func(jsonRequest, *In) (Out, *apiError)) jsonHandler {
	return func(r jsonRequest) ([]byte, *apiError) {
		var in In
		if err := json.Unmarshal(rewrite([]byte(r.call.Body), epochToText), &in); err != nil {
			return nil, invalid("SerializationException", "%v", err)
		}
		out, refusal := handle(r, &in)
		if refusal != nil {
			return nil, refusal
		}
		return rewrite(marshal(out), textToEpoch), nil
	}
}

func marshal[T any](value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // the values came from JSON or are this package's own
	}
	return data
}

// clone copies one of the SDK's structs deeply, or the fields it shares with another.
func clone[To, From any](from From) To {
	var to To
	if err := json.Unmarshal(marshal(from), &to); err != nil {
		panic(err)
	}
	return to
}

func epochToText(value any) any {
	if seconds, ok := value.(float64); ok {
		return time.UnixMilli(int64(seconds * 1000)).UTC()
	}
	return value
}

func textToEpoch(value any) any {
	if text, ok := value.(string); ok {
		if t, err := time.Parse(time.RFC3339Nano, text); err == nil {
			return float64(t.UnixMilli()) / 1000
		}
	}
	return value
}

// rewrite converts the times in a document, and drops its null members.
func rewrite(document []byte, convertTime func(any) any) []byte {
	var tree any
	if !bytes.Contains(document, []byte(`Time":`)) && !bytes.Contains(document, []byte(":null")) || json.Unmarshal(document, &tree) != nil {
		return document
	}
	var walk func(any)
	walk = func(node any) {
		switch node := node.(type) {
		case []any:
			for _, child := range node {
				walk(child)
			}
		case map[string]any:
			for name, child := range node {
				switch {
				case child == nil:
					delete(node, name)
				case name == "Parameters": // users' own names and text
				case strings.HasSuffix(name, "Time"):
					node[name] = convertTime(child)
				default:
					walk(child)
				}
			}
		}
	}
	walk(tree)
	return marshal(tree)
}

// subject holds the members of any request that say what it is about.
type subject struct {
	DatabaseName, TableName, Name            string
	QueryString, QueryExecutionID, WorkGroup string
	DatabaseInput, TableInput                struct{ Name string }
	PartitionInputList                       []struct{ Values []string }
	PartitionsToDelete, PartitionsToGet      []struct{ Values []string }
	Entries                                  []struct{ PartitionValueList []string }
}

func (s subject) key() string {
	name := cmp.Or(s.TableName, s.TableInput.Name, s.Name, s.DatabaseInput.Name)
	if s.DatabaseName != "" && name != "" {
		return s.DatabaseName + "." + name
	}
	return cmp.Or(s.QueryString, s.QueryExecutionID, s.DatabaseName, name, s.WorkGroup)
}

func (s subject) items() []string {
	var items []string
	for _, p := range slices.Concat(s.PartitionInputList, s.PartitionsToDelete, s.PartitionsToGet) {
		items = append(items, itemName(p.Values))
	}
	for _, entry := range s.Entries {
		items = append(items, itemName(entry.PartitionValueList))
	}
	return items
}

func itemName(values []string) string { return strings.Join(values, "/") }

func (s *Server) readJSON(r *http.Request, service string, route func(operation string) jsonHandler) (*exchange, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	var about subject
	_ = json.Unmarshal(body, &about) // the handler refuses bad JSON

	x := &exchange{call: &Call{Service: service, Operation: operation, Key: about.key(), Items: about.items(), Body: string(body)}}
	header := http.Header{"Content-Type": {"application/x-amz-json-1.1"}}
	x.encodeError = func(e *apiError) reply {
		return reply{e.status, header, marshal(map[string]string{"__type": e.code, "Message": e.message})}
	}
	x.apply = func(fault Fault) (reply, *apiError) {
		handle := route(operation)
		if handle == nil {
			return reply{}, notImplemented(service + ":" + operation)
		}
		body, refusal := handle(jsonRequest{x, fault})
		return reply{http.StatusOK, header, body}, refusal
	}
	return x, nil
}

// page returns the sorted names that follow the token, and the next token.
func (s *Server) page(names []string, token *string, asked *int32, limit int) ([]string, *string, *apiError) {
	after, err := hex.DecodeString(aws.ToString(token))
	if err != nil {
		return nil, nil, invalid("InvalidInputException", "Invalid continuation token")
	}
	if asked != nil && (*asked < 1 || int(*asked) > limit) {
		return nil, nil, invalid("ValidationException", "maxResults must be from 1 to %d", limit)
	}
	start, found := slices.BinarySearch(names, string(after))
	if found {
		start++
	}
	names = names[start:]
	size := s.pageSize(limit, int(aws.ToInt32(asked)))
	if len(names) <= size {
		return names, nil, nil
	}
	return names[:size], aws.String(hex.EncodeToString([]byte(names[size-1]))), nil
}

func checkLength(what, text string, least, most int) *apiError {
	if n := utf8.RuneCountInString(text); n < least || n > most {
		return invalid("ValidationException", "1 validation error detected: Value at '%s' failed to satisfy constraint: Member must have length from %d to %d, not %d", what, least, most, n)
	}
	return nil
}

// matching keeps the names that a listing's regular expression matches whole.
func matching(names []string, expression *string) ([]string, *apiError) {
	if aws.ToString(expression) == "" || *expression == "*" {
		return names, nil
	}
	pattern, err := regexp.Compile("^(?:" + *expression + ")$")
	if err != nil {
		return nil, invalid("InvalidInputException", "%v", err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !pattern.MatchString(name) }), nil
}
