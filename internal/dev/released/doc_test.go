// Package released tests that today's command carries on from whatever release bc2986f stored.
//
// Each file in testdata is the state of the fake AWS (objects, open uploads and Glue's entries) after
// that release's binary played one scene of scenes_test.go against it. Where a scene shows a crash, the
// process was killed at the request that the scene names. local.json.gz holds a folder instead, with
// $LOCATION in place of the folder's own path. The files are gzipped JSON, so "gzip -dc" shows them.
//
// The files stand for tables that users have, so never record one again to make a test pass.
// To add a scene, build the release and run this, which writes only the files that are missing:
//
//	go test ./internal/dev/released -run Record -release /path/to/athenaload
package released

// The tests only run the command. This import makes "go test" forget their cached results when it changes.
import _ "github.com/athenaload/athenaload/internal/cli"
