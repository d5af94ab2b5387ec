package shape

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/internal/read/jsontext"
	"github.com/athenaload/athenaload/schema"
)

func newShaper(t testing.TB, options Options) *Shaper {
	t.Helper()
	plan, err := New(options)
	if err != nil {
		t.Fatal(err)
	}
	return plan.Shaper(t.Context())
}

func chunkOf(text string) input.Chunk {
	return input.Chunk{Data: jsontext.Line(nil, []byte(text)), Line: 1}
}

// shaped returns the chunk's lines, with "-" for a filtered record, and "!" and its reason for a bad one.
func shaped(t *testing.T, s *Shaper, c input.Chunk) (lines []string) {
	t.Helper()
	out, err := s.Shape(c)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out.Data)) {
		line = strings.TrimSuffix(line, "\n")
		if r, bad := s.Reject([]byte(line)); bad {
			line = "!" + r.Reason
		} else if line == "" {
			line = "-"
		}
		lines = append(lines, line)
	}
	return lines
}

var (
	cloudTrail = Options{Source: "cloudtrail"}
	cloudWatch = Options{Source: "cloudwatch-logs"}
	dynamoDB   = Options{Source: "dynamodb"}
	mongoDB    = Options{Source: "mongodb"}
)

func drop(paths ...string) Options { return Options{Drop: paths} }

func jq(program string) Options { return Options{JQ: program, HMACKey: "Jefe"} }

// shapeCase wants its lines joined by "|". That of a bad record need only start its reason.
type shapeCase struct {
	options  Options
	in, want string
}

var cases = append(debeziumCases(), []shapeCase{
	{cloudTrail, `{"Records":[{"eventName":"A","apiVersion":"2012-08-10","requestParameters":{"k": "a\"b"},"responseElements":null},{"x":1},{"eventID":"1"}]}`,
		`{"eventName":"A","apiVersion":"\u0032012-08-10","requestParameters":"{\"k\": \"a\\\"b\"}","responseElements":null}|!is neither|{"eventID":"1"}`},
	{cloudTrail, `{"digestStartTime":"x","logFiles":[]}{"Records":[]}{"Records":[{"eventID":"1"},{"eventID":]}`, `-|!malformed`},
	{Options{Source: "cloudtrail", Drop: []string{"requestparameters.password"}}, `{"eventID":"1","requestParameters":{"password":"x","a":1}}`, `{"eventID":"1","requestParameters":"{\"a\":1}"}`},
	{Options{Source: "cloudtrail", Fields: []schema.Field{{Name: "requestparameters", Type: schema.StructOf()}}}, `{"eventID":"1","requestParameters":{"a":1}}`, `{"eventID":"1","requestParameters":{"a":1}}`},
	{cloudWatch, `{"logEvents":[{"id":"7","timestamp":1730662890123,"message":"2024-11-03"},{"message":"b","extractedFields":{"a":"1"}}],"owner":"01","logGroup":"g","subscriptionFilters":["f"]}`,
		`{"owner":"01","logGroup":"g","id":"7","timestamp":"2024-11-03T19:41:30.123Z","message":"\u0032024-11-03"}|{"owner":"01","logGroup":"g","message":"b","extractedFields":{"a":"1"}}`},
	{cloudWatch, `{"messageType":"CONTROL_MESSAGE","logEvents":[{"id":""}]}{"logEvents":[{},1]}{"a":1}`, `-|!is no message|!is no message`},
	{dynamoDB, `{"Item":{"s":{"S":"2024-11-03"},"n":{"N":"12345678901234567890123456789012345678"},"b":{"B":"AA=="},"t":{"BOOL":false},"z":{"NULL":true},` +
		`"m":{"M":{"S":{"L":[{"N":"1"},{"M":{}}]}}},"ss":{"SS":["a"]},"ns":{"NS":["+1","-.50","007","1.","1E+3","0"]},"bs":{"BS":["AQ=="]}}}`,
		`{"s":"\u0032024-11-03","n":12345678901234567890123456789012345678,"b":"AA==","t":false,"z":null,"m":{"S":[1,{}]},"ss":["a"],"ns":[1,-0.50,7,1,1E+3,0],"bs":["AQ=="]}`},
	{dynamoDB, `{"Item":{"S":"x"}}{"Item":{"M":{"S":{"S":"x"}}},"k":{"n":"1"}}{ "Item" : { "k" : { "S" : "x" } } }`, `{"Item":"x"}|{"Item":{"S":"x"},"k":1}|{"k":"x"}`},
	{dynamoDB, `{"Items":[{"k":{"N":"1"}},{"k":{"N":"."}}],"Count":2}{"exportArn":"a"}{"itemCount":1,"dataFileS3Key":"k"}`, `{"k":1}|!is not in DynamoDB|-|-`},
	{dynamoDB, `{"Metadata":{"WriteTimestampMicros":{"N":"1"}},"Keys":{"k":{"S":"a"}}}{"k":1}{"Item":{"k":{"S":"a","N":"1"}}}`, `!is a change|!is not in DynamoDB|!is not in DynamoDB`},
	{mongoDB, `{"_id":{"$oid":"5f1d"},"s":"2024-11-03","n":[{"$numberInt":"1"},{"$numberLong":"-9223372036854775808"},{"$numberDouble":"1.0"},{"$numberDouble":"-Infinity"},{"$numberDecimal":"1.10"}]}`,
		`{"_id":"5f1d","s":"\u0032024-11-03","n":[1,-9223372036854775808,1.0,-Infinity,1.10]}`},
	{mongoDB, `{"d":[{"$date":{"$numberLong":"-1"}},{"$date":"2024-11-03T19:41:30.123+0100"},{ "$date" : 1000 }]}`,
		`{"d":["1969-12-31T23:59:59.999Z","2024-11-03T19:41:30.123+0100","1970-01-01T00:00:01Z"]}`},
	{mongoDB, `{"b":[{"$binary":{"subType":"00","base64":"AA=="}},{"$type":"00","$binary":"AQ=="},{"$binary":{"base64":"c//SZESzTGmQ6OfR38A11A==","subType":"04"}}]}`,
		`{"b":["AA==","AQ==","73ffd264-44b3-4c69-90e8-e7d1dfc035d4"]}`},
	{mongoDB, `{"r":[{"$regularExpression":{"pattern":"a","options":"i"}},{"$regex":"a","$options":"i"}],"t":{"$timestamp":{"t":1,"i":2}},"u":{"$undefined":true},"y":{"$symbol":"s"},"c":{"$code":"f"}}`,
		`{"r":[{"pattern":"a","options":"i"},{"pattern":"a","options":"i"}],"t":{"t":1,"i":2},"u":null,"y":"s","c":"f"}`},
	{mongoDB, `{"a":{"$ref":"c","$id":{"$oid":"1"}},"k":{"$minKey":1},"n":{"$numberLong":"x"},"p":{"$dbPointer":{"$ref":"c","$id":{"$oid":"1"}}}}`,
		`{"a":{"$ref":"c","$id":"1"},"k":{"$minKey":1},"n":{"$numberLong":"x"},"p":{"$ref":"c","$id":"1"}}`},
	{drop("ssn", "Tax-Id"), `{"SSN":1,"a":1,"\u0073sn":2,"tax id":3,"b":{"ssn":4},"ssn":5}{"ssn":1}`, `{"a":1,"b":{"ssn":4}}|{}`},
	{drop("l.x", "k[].x", "m{}.x", "m.gone", "u.x"), `{"l":[[{"x":1,"y":2}],3],"k":{"x":1},"m":{"a":{"X":1,"y":2},"gone":{}},"u.x":1,"u.y":2}`, `{"l":[[{"y":2}],3],"k":{},"m":{"a":{"y":2}},"u.y":2}`},
	{drop("x"), "[1]\n{\"x\":1} 2\n{\"a\":" + strings.Repeat("[", 500), `!is not a JSON object|!malformed|!malformed`},
	{jq(`.`), `{"z":1.10,"a":{"z":9007199254740993,"b":[NaN,-Infinity,1e400],"a":"\n\"é"},"z":2.50}`, `{"z":2.50,"a":{"z":9007199254740993,"b":[NaN,-Infinity,1e400],"a":"\u000a\"é"}}`},
	{jq(`{z, "a b": 1, m: .a} | .m += 1`), `{"a":99999999999999999999,"z":1}`, `{"z":1,"a b":1,"m":100000000000000000000}`},
	{jq(`.b = 1 | del(.y)`), `{"z":1,"y":2,"a":3}`, `{"z":1,"a":3,"b":1}`},
	{jq(`select(.k) | .v[]`), `{"k":true,"v":[{"z":1,"a":2},{"z":3}]}{"k":false}{"k":true,"v":[{},1]}{"k":true}`, `{"z":1,"a":2}|{"z":3}|-|!--jq gives a value of type number|!--jq fails`},
	{jq(`{a: (.a | floor), b: (.a + 2 | round), c: (.c | ceil)}`), `{"a":9007199254740993,"c":1.5}`, `{"a":9007199254740993,"b":9007199254740995,"c":2}`},
	{jq(`.m |= (fromjson? // .)`), `{"m":"plain"}{"m":"[1]"}`, `{"m":"plain"}|{"m":[1]}`},
	{jq(`.user.email |= hmac`), `{"user.email":"x"}{"User.Email":"x"}{"user":{"email.home":"x"}}{"user.name":"x"}`, `!has the key|!has the key|!has the key|{"user.name":"x","user":{"email":null}}`},
	{jq(`(.user.email, ."user.email") |= hmac`), `{"user.email":null}`, `{"user.email":null,"user":{"email":null}}`},
	// The pseudonym is that of RFC 4231's second case.
	{jq(`map_values(hmac)`), `{"a":"what do ya want for nothing?","b":null}`, `{"a":"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843","b":null}`},
	{jq(`{same: ((.a | hmac) == (.b | hmac)), env: (env + $ENV)}, halt, {}`), `{"a":7,"b":"7"}`, `{"same":true,"env":{}}`},
	{jq(`{a: ("x" * 1000000)} as $row | range(infinite) | $row`), `{}`, `!--jq gives more`},
	{jq(`reduce range(500) as $i ({}; {a: [.]})`), `{}`, `!--jq gives more`},
	{Options{Source: "mongodb", JQ: `{a: .s, d, made: 1}`, Drop: []string{"made"}}, `{"s":"2024-11-03","d":{"$date":0}}`, `{"a":"\u0032024-11-03","d":"1970-01-01T00:00:00Z"}`},
}...)

func TestShape(t *testing.T) {
	for _, c := range cases {
		got := shaped(t, newShaper(t, c.options), chunkOf(c.in))
		matches := func(got, want string) bool { return got == want || want[0] == '!' && strings.HasPrefix(got, want) }
		if !slices.EqualFunc(got, strings.Split(c.want, "|"), matches) {
			t.Errorf("%+v on %.300s:\ngot  %.500s\nwant %s", c.options, c.in, strings.Join(got, "|"), c.want)
		}
	}
}

func TestTheRecordOfARowGivesThatRowAgain(t *testing.T) {
	for _, c := range cases {
		s := newShaper(t, c.options)
		for row := range strings.SplitSeq(c.want, "|") {
			if row[0] != '{' {
				continue
			}
			record := s.Record([]byte(row))
			if record == nil && c.options.JQ != "" {
				continue
			}
			if again := shaped(t, newShaper(t, c.options), chunkOf(string(record))); !slices.Equal(again, []string{row}) {
				t.Errorf("%+v: %s became the record %s, which gives %s", c.options, row, record, again)
			}
		}
	}
	if record := newShaper(t, jq(`.a |= hmac`)).Record([]byte(`{"a":"5bdc"}`)); record != nil {
		t.Errorf("the record %s would be hashed twice", record)
	}
}

func TestDamagedInputGivesOnlyValidRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range cases {
		if strings.Contains(c.options.JQ, "range") {
			continue
		}
		s := newShaper(t, c.options)
		for range 500 {
			text := []byte(c.in)
			at := random.IntN(len(text))
			const noise = "{}[]\",:\\1n$ \n\xff"
			if text[at] = noise[random.IntN(len(noise))]; random.IntN(4) == 0 {
				text = slices.Delete(text, at, at+random.IntN(len(text)-at))
			}
			for _, row := range shaped(t, s, chunkOf(string(text))) {
				finite := strings.NewReplacer("NaN", "0", "Infinity", "0").Replace(row)
				if row[0] == '{' && !json.Valid([]byte(finite)) {
					t.Fatalf("%+v: %s gives %s", c.options, text, row)
				}
			}
		}
	}
}

func TestRowsKeepTheirLines(t *testing.T) {
	c := chunkOf("{\"Records\":[\r{\"eventID\":\r\"1\"},\r7,{\"eventID\":\"2\"}]}\n{\"eventID\":\"3\"}")
	c.Lines = []int64{10, 20}
	out, err := newShaper(t, Options{Source: "cloudtrail", JQ: ".,."}).Shape(c)
	if want := []int64{11, 11, 13, 13, 13, 20, 20}; err != nil || !slices.Equal(out.Lines, want) {
		t.Errorf("got %v and %v, want %v", out.Lines, err, want)
	}
}

func TestFoldersGiveWhatARecordLacks(t *testing.T) {
	c := chunkOf(`{}{"MONTH":null,"a":1}`)
	c.Folders = []input.FolderKey{{Key: "month", Value: "12"}, {Key: "month", Value: "01"}, {Key: "s", Value: `a"b`}, {Key: "n", Null: true}}
	for want, options := range map[string]Options{
		`{"month":"01","s":"a\"b","n":null} {"MONTH":null,"a":1,"s":"a\"b","n":null}`: {},
		`{"month":"01"} {"MONTH":null,"a":1}`:                                         {Closed: true, Fields: []schema.Field{{Name: "month"}}},
		`{"n":null} {"a":1,"n":null}`:                                                 drop("month", "s"),
	} {
		if got := strings.Join(shaped(t, newShaper(t, options), c), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFailureQuotesNoValue(t *testing.T) {
	for _, program := range []string{
		`.s + 1`, `.s[]`, `.s.x`, `.s | tonumber`, `error(.s)`, `.s | error`, `.s | halt_error`, `.s | fromjson`, `.s | strptime("%Y")`,
		`.s as $s | 1 | test($s)`, `.s as $s | "" | test($s + "(")`, `{(.n): 1}`, `.n / 0`, `.s`, `[.s] | implode`, `.s as $s | 1 | format($s)`, `.s | -.`,
	} {
		s := newShaper(t, jq(program))
		shaped(t, s, chunkOf(`{"s":"secret","n":98765}`))
		if said := fmt.Sprintf("%s", s.rejects); len(s.rejects) != 1 || strings.Contains(said, "secr") || strings.Contains(said, "987") {
			t.Errorf("%s: %s", program, said)
		}
	}
}

func TestAProgramSeesOnlyItsRecord(t *testing.T) {
	for _, program := range []string{`input`, `[inputs]`, `import "a" as a; .`, `include "a"; .`, `debug`, `input_filename`, `{`} {
		if _, err := New(jq(program)); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("%s: got %v", program, err)
		}
	}
}

func TestAnEndlessProgramEndsWithItsContext(t *testing.T) {
	s := newShaper(t, jq(`try last(repeat(1)) catch {}`))
	ctx, cancel := context.WithCancel(t.Context())
	s.ctx = ctx
	go cancel()
	if _, err := s.Shape(chunkOf(`{}`)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestADropTakesTheKeysOfItsColumn(t *testing.T) {
	fields, err := schema.Parse([]byte(`secret string KEYS ('Tax No'), name string, name_2 string KEYS ('Name')`))
	if err != nil {
		t.Fatal(err)
	}
	got, err := AddDrops([]string{"a"}, []string{"A[]", "Secret", "m{}.`x y`"}, fields)
	if want := []string{"a", "secret", "tax_no", "m{}.x_y"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if left := RemoveDrops(got, "M{}.X-Y"); !slices.Equal(left, got[:3]) {
		t.Errorf("%q are left", left)
	}
	if _, err := AddDrops(nil, []string{"name_2"}, fields); !errors.Is(err, fault.ErrConfig) {
		t.Errorf("dropping one of two spellings gave %v", err)
	}
}

func TestFilesWithoutData(t *testing.T) {
	for path, want := range map[string]string{
		"s3://b/AWSLogs/1/CloudTrail-Digest/us-east-1/x.json.gz": "cloudtrail", "/in/1_CloudTrail-Digest_us-east-1_t.json.gz": "cloudtrail",
		"/e/manifest-files.json": "dynamodb", "/e/manifest-summary.md5": "dynamodb", "/e/manifest-files.checksum": "dynamodb", "/e/_started": "dynamodb",
		"s3://b/AWSLogs/1/CloudTrail/us-east-1/x.json.gz": "", "/e/manifest-files.json/data/a.json.gz": "",
	} {
		for _, source := range sourceNames() {
			if got := HoldsNoData(source, path); got != (source == want) {
				t.Errorf("%s, %s: got %t", source, path, got)
			}
		}
	}
}

func TestAProgramCannotReadADroppedField(t *testing.T) {
	for program, refused := range map[string]bool{
		`.h = (.email | hmac)`: true, `select(.["Email"] == "a")`: true, `{h: "\(.email.host)"}`: true, `.h = (.user1 | .ssn)`: true, `.h = .user1[0].ssn`: true,
		`.h = .user1.email`: false, `.h = .ssn`: false, `.email |= hmac`: false, `.email = 1`: false, `del(.email, .user1.ssn)`: false,
	} {
		if _, err := New(Options{JQ: program, Drop: []string{"email", "user1.ssn"}}); errors.Is(err, fault.ErrConfig) != refused {
			t.Errorf("%s: got %v", program, err)
		}
	}
}
