package shape

import (
	"strings"
	"testing"

	"github.com/athenaload/athenaload/internal/read/input"
)

func BenchmarkShape(b *testing.B) {
	const order = `{"id":123456,"at":"2024-11-03T19:41:30Z","user":{"name":"Test User","email":"user@example.com","ssn":"000-00-0000"},` +
		`"items":[{"sku":"K-100","n":2,"price":39.9},{"sku":"M-330","n":1,"price":8.25}],"paid":true,"note":"leave it at the door"}`
	const event = `{"eventVersion":"1.08","userIdentity":{"type":"IAMUser","arn":"arn:aws:iam::123456789012:user/test","accountId":"123456789012"},` +
		`"eventTime":"2024-11-03T19:41:30Z","eventSource":"s3.amazonaws.com","eventName":"GetObject","awsRegion":"us-east-1","sourceIPAddress":"192.0.2.1",` +
		`"requestParameters":{"bucketName":"lake","key":"a/b/c.json"},"responseElements":null,"eventID":"73ffd264-44b3-4c69-90e8-e7d1dfc035d4","readOnly":true}`
	const logEvent = `{"id":"38595012345678901234567890123456789012345678901234567890","timestamp":1730662890123,"message":"GET /orders/123456 answered 200 in 12 ms"}`
	many := func(text string) string { return "[" + strings.Repeat(text+",", 19) + text + "]" }
	for _, c := range []struct {
		name    string
		options Options
		record  string
	}{
		{"cloudtrail", cloudTrail, `{"Records":` + many(event) + "}"},
		{"cloudwatch-logs", cloudWatch, `{"messageType":"DATA_MESSAGE","owner":"123456789012","logGroup":"/app/web","logStream":"web-1","logEvents":` + many(logEvent) + "}"},
		{"dynamodb", dynamoDB, `{"Item":{"id":{"N":"123456"},"at":{"S":"2024-11-03T19:41:30Z"},"user":{"M":{"name":{"S":"Test User"},"email":{"S":"user@example.com"}}},` +
			`"items":{"L":[{"M":{"sku":{"S":"K-100"},"price":{"N":"39.9"}}}]},"tags":{"SS":["new","gift"]},"paid":{"BOOL":true}}}`},
		{"mongodb", mongoDB, `{"_id":{"$oid":"5f1d7f3e9b1e8a3d4c2b1a09"},"at":{"$date":{"$numberLong":"1730662890123"}},"user":{"name":"Test User","email":"user@example.com"},` +
			`"items":[{"sku":"K-100","n":{"$numberInt":"2"},"price":{"$numberDecimal":"39.90"}}],"paid":true}`},
		{"folder-keys", Options{}, order},
		{"drop", drop("user.ssn", "note"), order},
		{"jq", jq(`select(.paid) | del(.user.ssn)`), order},
		{"jq-hmac", jq(`.user.email |= hmac`), order},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, chunk := newShaper(b, c.options), chunkOf(strings.Repeat(c.record+"\n", 1<<20/len(c.record)))
			if c.name == "folder-keys" {
				chunk.Folders = []input.FolderKey{{Key: "dt", Value: "2024-11-03"}}
			}
			b.SetBytes(int64(len(chunk.Data)))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Shape(chunk); err != nil || len(s.rejects) > 0 {
					b.Fatal(err, s.rejects)
				}
			}
		})
	}
}
