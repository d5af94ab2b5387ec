package location

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestURLsAreTakenApart(t *testing.T) {
	for text, want := range map[string]Location{
		"s3://b/k/x": {"b", "k/x"}, "s3a://b/k/": {"b", "k/"}, "s3://b": {"b", ""}, "/data/s3://b": {"", "/data/s3://b"}, "s3:///k": {"", "s3:///k"},
	} {
		if got := Parse(text); got != want {
			t.Errorf("%s is %#v", text, got)
		}
	}
	if got := fmt.Sprint(Parse("s3://b/x/y/").Around()); got != "[s3://b/x/ s3://b/]" {
		t.Errorf("the folders around are %s", got)
	}
	if !Parse("s3://b/").IsRoot() || !Parse("/").IsRoot() || Parse("s3://b/x").IsRoot() || Parse(t.TempDir()).IsRoot() {
		t.Error("only a whole bucket or disk is a root")
	}
}

func TestAFolderHoldsWhatLinksLeadIntoIt(t *testing.T) {
	home := t.TempDir()
	at := func(path string) Location { return Parse(filepath.Join(home, path)) }
	if err := os.Mkdir(at("sales").Path, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("sales", at("link").Path); err != nil {
		t.Skip(err)
	}
	for path, want := range map[string]bool{"sales": true, "sales/x": true, "link/new/x": true, "sales_2023/x": false, ".": false} {
		if at("sales").Holds(at(path)) != want || at("link").Holds(at(path)) != want {
			t.Errorf("holding %s is not %t", path, want)
		}
	}
	if sales := Parse("s3://b/sales"); !sales.Holds(Parse("s3a://b/sales/x")) || sales.Holds(Parse("s3://b/sales_2023")) || sales.Holds(Parse("s3://c/sales")) {
		t.Error("a prefix holds only what is beneath it")
	}
}
