package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

type getenv = func(name string) (string, bool)

// synonyms are other tools' names for our keys: SQLMesh's and PyAthena's.
var synonyms = map[string]string{
	"region-name":           "region",
	"profile-name":          "profile",
	"work-group":            "workgroup",
	"s3-staging-dir":        "query-results",
	"schema-name":           "database",
	"catalog-name":          "catalog",
	"s3-warehouse-location": "warehouse",
	"s3-base-location":      "base-location",
	"storage-format":        "format",
	"input":                 "inputs",
	"columns":               "column",
}

// sqlmeshOnly are keys of SQLMesh's connection block that have no bearing on a load.
var sqlmeshOnly = []string{"concurrent-tasks", "register-comments", "pre-ping", "pretty-sql"}

// resolve fills each flag that the command line left out from its variable, or else from the config file.
func (s *settings) resolve(command *cobra.Command, env getenv) (err error) {
	flags := command.Flags()
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "ATHENALOAD_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		text, _ := env(name)
		if text == "" || flag.Changed || err != nil {
			return
		}
		items := []string{text}
		if _, repeats := flag.Value.(list); repeats {
			items = strings.FieldsFunc(text, func(c rune) bool { return c == '\n' })
		}
		if invalid := setFlag(flag, items); invalid != nil {
			err = fmt.Errorf("%s: %w", name, invalid)
		}
	})
	if err != nil || s.configFile == "" {
		return err
	}
	data, err := os.ReadFile(s.configFile)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	file := configFile{flags: flags, ownKeys: s.fileKeys(), known: map[string]bool{}, lines: map[string]int{}, env: env}
	file.learnKeys(command.Root())
	if err := file.read(data); err != nil {
		return fmt.Errorf("%s: %w", s.configFile, err)
	}
	return nil
}

// fileKeys returns the keys that are not flags. Secrets are among them, since a command line is public.
func (s *settings) fileKeys() *pflag.FlagSet {
	keys := pflag.NewFlagSet("keys", pflag.ContinueOnError)
	keys.Var(list{target: &s.inputs}, "inputs", "")
	keys.Var(choice(new(string), "athena"), "type", "")
	keys.StringVar(&s.config.Connection.AccessKeyID, "aws-access-key-id", "", "")
	keys.StringVar(&s.config.Connection.SecretAccessKey, "aws-secret-access-key", "", "")
	keys.StringVar(&s.config.Connection.SessionToken, "aws-session-token", "", "")
	return keys
}

func setFlag(flag *pflag.Flag, items []string) error {
	for _, item := range items {
		if err := flag.Value.Set(item); err != nil {
			if flag.Value.Type() == "bool" {
				err = errors.New("give true or false")
			}
			return fmt.Errorf("%q is not valid: %w", item, err)
		}
	}
	flag.Changed = true
	return nil
}

// configFile applies YAML to flags. Values are taken as the text that was written,
// so that a load id of 007 or 2024-01-01 stays as it is.
type configFile struct {
	flags, ownKeys *pflag.FlagSet
	// known has the flags of every command, so that one file serves them all.
	known map[string]bool
	lines map[string]int // where each key was set
	env   getenv
}

func (c *configFile) learnKeys(command *cobra.Command) {
	for _, flags := range []*pflag.FlagSet{command.Flags(), c.ownKeys} {
		flags.VisitAll(func(flag *pflag.Flag) { c.known[flag.Name] = true })
	}
	for _, child := range command.Commands() {
		c.learnKeys(child)
	}
	for _, name := range []string{"config", "help", "version"} {
		delete(c.known, name)
	}
}

func (c *configFile) read(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := c.block(document.Content[0]); err != nil {
			return err
		}
	}
}

func (c *configFile) block(node *yaml.Node) error {
	if node.Tag == "!!null" {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return fmt.Errorf("line %d: expected keys with values, such as \"database: shop\"", node.Line)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Value == "connection" {
			if err := c.block(value); err != nil {
				return err
			}
		} else if err := c.entry(key, value); err != nil {
			return fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return nil
}

func (c *configFile) entry(key, value *yaml.Node) error {
	name := strings.ReplaceAll(key.Value, "_", "-")
	if ours, ok := synonyms[name]; ok {
		name = ours
	}
	if slices.Contains(sqlmeshOnly, name) {
		return nil
	}
	// What follows such a mark is a value, perhaps a secret, so it is not repeated.
	if end := strings.IndexAny(key.Value, ":= "); end >= 0 {
		return fmt.Errorf("the key %q needs a colon and a space before its value", key.Value[:end])
	}
	if !c.known[name] {
		return c.unknown(key.Value, name)
	}
	if line, repeated := c.lines[name]; repeated {
		return fmt.Errorf("%s sets what line %d has set already", key.Value, line)
	}
	c.lines[name] = key.Line
	flag := c.flags.Lookup(name)
	if flag == nil {
		flag = c.ownKeys.Lookup(name)
	}
	if flag == nil || flag.Changed || value.Tag == "!!null" {
		return nil
	}
	_, repeats := flag.Value.(list)
	items, err := c.texts(value, repeats)
	if err == nil {
		err = setFlag(flag, items)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key.Value, err)
	}
	return nil
}

func (c *configFile) unknown(written, name string) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.known)), maps.Keys(synonyms))
	near := nearest(name, append(names, "connection"))
	if near == "" {
		return fmt.Errorf("unknown key %q; the keys are the flags that --help lists", written)
	}
	if strings.Contains(written, "_") {
		near = strings.ReplaceAll(near, "-", "_")
	}
	return fmt.Errorf("unknown key %q; did you mean %q?", written, near)
}

func (c *configFile) texts(value *yaml.Node, repeats bool) ([]string, error) {
	nodes := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode && repeats {
		nodes = value.Content
	}
	var items []string
	for _, node := range nodes {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}
		if node.Kind != yaml.ScalarNode {
			return nil, errors.New("expected a plain value; quote one that has brackets or a colon")
		}
		item, err := expand(node.Value, c.env)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

var reference = regexp.MustCompile(`\$\$\{|\$\{(\w+)(:-[^}]*)?\}`)

// expand replaces ${VAR} and ${VAR:-default} in one value, so a variable cannot add keys.
// An unset one is an error: s3://lake/${TEAM}/ must not become s3://lake//.
func expand(text string, env getenv) (_ string, err error) {
	text = reference.ReplaceAllStringFunc(text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		if parts[1] == "" {
			return "${"
		}
		value, set := env(parts[1])
		if fallback, given := strings.CutPrefix(parts[2], ":-"); given && value == "" {
			return fallback
		}
		if !set {
			err = fmt.Errorf("the variable %s is not set", parts[1])
		}
		return value
	})
	return text, err
}
