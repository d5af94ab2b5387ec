package acceptance

import (
	"bytes"
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/dev/fakeaws"
)

// advice is a load that gets an error or a warning, and what a user who follows the message does next.
// Flags are written as in a shell.
type advice struct {
	// only is "hive" or "iceberg" if the other table format has no such message.
	only string
	// firstOnly and appendOnly are set if the message cannot come on the other kind of load.
	firstOnly, appendOnly bool
	// earlier is the record that the table holds before an append, {"id":1} by default.
	earlier, earlierFlags string
	prepare               func(a *advisee)

	input, flags string
	// exit is 0 for a warning.
	exit int
	// says is a regular expression for the advice. What its groups match is pasted into the next command line.
	says string

	// fill replaces the placeholders in pasted advice, in pairs of old and new.
	fill []string
	// drop is a part of flags that the advice says to leave out, and add is flags that it describes in words.
	drop, add string
	// do follows advice that is no flag.
	do func(a *advisee)
	// corrected replaces the input, if the advice is to correct it.
	corrected string
	// rows is a JSON array of the rows that following the advice must add.
	rows string
}

// advisee is a user with one table in the fake AWS.
type advisee struct {
	*user
	fake        *fakeaws.Server
	tableFormat string
}

var shellWord = regexp.MustCompile(`'([^']*)'|"([^"]*)"|(\S+)`)

func words(line string) (args []string) {
	for _, match := range shellWord.FindAllStringSubmatch(line, -1) {
		args = append(args, match[1]+match[2]+match[3])
	}
	return args
}

// advisesOverwrite matches a message that offers an overwrite, but not one that only speaks of the user's own.
var advisesOverwrite = regexp.MustCompile(`(?i)\b(use|with|choose|add|give|pass|try|run|or|needs) (an |--if-exists )?overwrite`)

// alterAdvice matches a message that ends in a whole alter command.
var alterAdvice = regexp.MustCompile(`.*run athenaload (alter .*)$`)

func followEach(t *testing.T, cases map[string]advice) {
	t.Parallel()
	for name, c := range cases {
		for _, tableFormat := range []string{"hive", "iceberg"} {
			for load, possible := range map[string]bool{"first": !c.appendOnly, "append": !c.firstOnly} {
				if possible && cmp.Or(c.only, tableFormat) == tableFormat {
					t.Run(name+"/"+tableFormat+"/"+load, func(t *testing.T) {
						t.Parallel()
						c.follow(t, tableFormat, load == "append")
					})
				}
			}
		}
	}
}

func (c advice) setUp(t *testing.T, tableFormat string, appends bool) *advisee {
	u, fake := cloudUser(t, fakeaws.Options{})
	a := &advisee{u, fake, tableFormat}
	if appends {
		a.send("t", cmp.Or(c.earlier, `{"id":1}`), c.earlierFlags).expect(0)
	}
	if c.prepare != nil {
		c.prepare(a)
	}
	return a
}

func (a *advisee) send(table, input, flags string) outcome {
	a.t.Helper()
	o := a.try(table, input, words("--register glue --table-format "+a.tableFormat+" "+flags)...)
	if advisesOverwrite.MatchString(o.stderr) {
		a.t.Errorf("the message advises an overwrite:\n%s", o.stderr)
	}
	return o
}

func (c advice) follow(t *testing.T, tableFormat string, appends bool) {
	a, mode := c.setUp(t, tableFormat, appends), ""
	var earlier []row
	if appends {
		mode, earlier = "--if-exists append ", a.stored(fakeaws.Database, "t").rows
		equal(t, "earlier rows", len(earlier), 1)
	}
	provoked := a.send("t", c.input, mode+c.flags)
	provoked.expect(c.exit)
	// The first element is the message as far as the advice goes, and the others are the groups.
	message := regexp.MustCompile(`(?m)^.*?(?:` + c.says + `)`).FindStringSubmatch(provoked.stderr)
	if message == nil {
		t.Fatalf("the message lacks %s:\n%s", c.says, provoked.stderr)
	}
	t.Log(message[0])
	if c.exit == 0 {
		a = c.setUp(t, tableFormat, appends) // A warning's load has landed, so start again.
	}

	if c.do != nil {
		c.do(a)
	}
	pasted := strings.NewReplacer(c.fill...).Replace(strings.Join(message[1:], " "))
	table := "t"
	if strings.Contains(message[0], "into a new table") {
		table = "fresh"
	}
	// Advice to paste a flag of alter is followed by running that whole command.
	if command := alterAdvice.FindStringSubmatch(message[0]); command != nil && pasted != "" && strings.HasSuffix(command[1], pasted) {
		a.run("", words(command[1])...).expect(0)
		pasted = ""
		if altered := a.stored(fakeaws.Database, "t").rows; len(altered) == len(earlier) {
			earlier = altered
		} else {
			t.Errorf("alter made %v of %v", altered, earlier)
		}
	}
	followed := a.send(table, cmp.Or(c.corrected, c.input), strings.Join([]string{mode, strings.Replace(c.flags, c.drop, "", 1), pasted, c.add}, " "))
	followed.expect(0)
	if strings.Contains(followed.stderr, message[0]) {
		t.Errorf("the advice is given again:\n%s", followed.stderr)
	}

	result := decode[struct{ Database, Table string }](t, followed.stdout)
	inPlace := result.Database == fakeaws.Database && result.Table == "t"
	count := 0
	if appends && inPlace {
		count = len(decode[[]row](t, c.rows)) + len(earlier)
	}
	a.stored(result.Database, result.Table).expect(t, c.rows, count)
	for _, old := range earlier {
		if now := a.stored(fakeaws.Database, "t").rows; !slices.ContainsFunc(now, func(got row) bool { return includes(got, old) }) {
			t.Errorf("the earlier row %v is gone: %v", old, now)
		}
	}
}

// stored reads the Parquet files at the location that Glue has for a table.
func (a *advisee) stored(database, name string) storedTable {
	a.t.Helper()
	table, found := a.fake.Table(database, name)
	if !found {
		a.t.Fatalf("Glue has no table %s.%s", database, name)
	}
	keyOf := func(url string) string { return strings.TrimPrefix(url, "s3://"+fakeaws.Bucket+"/") }
	folder := strings.TrimSuffix(keyOf(*table.StorageDescriptor.Location), "/")
	metadata, isIceberg := a.fake.Object(fakeaws.Bucket, keyOf(table.Parameters["metadata_location"]))
	if !isIceberg {
		return readCloud(a.t, a.fake, folder)
	}
	// Iceberg keeps the files of rows that are gone, so only those of the latest snapshot count.
	content := func(url string) []byte {
		object, _ := a.fake.Object(fakeaws.Bucket, keyOf(url))
		return object.Body
	}
	snapshots := decode[struct {
		Snapshots []struct {
			List    string `json:"manifest-list"`
			Summary map[string]string
		}
	}](a.t, string(metadata.Body)).Snapshots
	latest := snapshots[len(snapshots)-1]
	manifests, err := iceberg.ReadManifestList(bytes.NewReader(content(latest.List)))
	check(a.t, err)
	var stored storedTable
	for _, manifest := range manifests {
		entries, err := iceberg.ReadManifest(manifest, bytes.NewReader(content(manifest.FilePath())), true)
		check(a.t, err)
		for _, entry := range entries {
			file := content(entry.DataFile().FilePath())
			stored.rows = append(stored.rows, readTable(a.t, []string{"data.parquet"}, func(string) []byte { return file }).rows...)
		}
	}
	equal(a.t, "rows in the latest snapshot", latest.Summary["total-records"], strconv.Itoa(len(stored.rows)))
	return stored
}

// The cases cannot provoke every message, so this reads the text of them all.
func TestNoMessageAdvisesAnOverwrite(t *testing.T) {
	t.Parallel()
	const root = "../../.."
	texts := 0
	for _, name := range filesBelow(t, root) {
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.HasPrefix(name, "internal/dev/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, name), nil, parser.SkipObjectResolution)
		check(t, err)
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				texts++
				if advisesOverwrite.MatchString(literal.Value) {
					t.Errorf("%s: %s", name, literal.Value)
				}
			}
		}
	}
	if texts == 0 {
		t.Errorf("no source was found below %s", root)
	}
}
