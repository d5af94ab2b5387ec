package awsapi

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// s3Actions holds the operations whose action has another name.
var s3Actions = map[string]string{
	"HeadObject": "GetObject", "ListObjectsV2": "ListBucket", "DeleteObjects": "DeleteObject",
	"CreateMultipartUpload": "PutObject", "UploadPart": "PutObject", "CompleteMultipartUpload": "PutObject",
	"ListParts": "ListMultipartUploadParts", "ListMultipartUploads": "ListBucketMultipartUploads",
}

func TestTheManualsPolicyCoversEveryCall(t *testing.T) {
	project := os.DirFS("../..")
	manual, err := fs.ReadFile(project, "docs/aws.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "## IAM policy")
	section, _, _ = strings.Cut(section, "\n## ")
	// An action counts if the policy has it, or a row of the table adds it.
	granted := strings.Join(regexp.MustCompile(`"\w+:\w+"|\| Add .*`).FindAllString(section, -1), " ")

	request := regexp.MustCompile(`\b(glue|sdk|s3)\.(\w+)Input\b`)
	needed := map[string]string{}
	err = fs.WalkDir(project, ".", func(path string, entry fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "internal/dev"}, path) && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(project, path)
		for _, match := range request.FindAllStringSubmatch(string(source), -1) {
			actions := action(map[string]string{"glue": "Glue", "sdk": "Athena"}[match[1]], match[2])
			if renamed, ok := s3Actions[match[2]]; ok {
				actions = "s3:" + renamed
			} else if match[1] == "s3" {
				actions = "s3:" + match[2]
			}
			for name := range strings.SplitSeq(actions, " and ") {
				needed[name] = path
			}
		}
		return err
	})
	if err != nil || needed["glue:DeleteTable"] == "" || needed["athena:GetWorkGroup"] == "" || needed["s3:ListBucket"] == "" {
		t.Fatalf("the search for calls found %v, %v", needed, err)
	}
	for name, path := range needed {
		if !regexp.MustCompile(name + `\b`).MatchString(granted) {
			t.Errorf("%s needs %s, which the policy lacks", path, name)
		}
	}
}
