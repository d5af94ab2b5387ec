package workload

import (
	"slices"
	"strings"
	"time"
)

// archive imitates the public event stream of a code host: 14 shapes of very
// different sizes, about 700 paths, and some paths that first appear late.
func archive() value {
	event := func(weight int, kind string, payload ...field) weighted {
		return weighted{weight, about(repositories, object(
			always("id", rowID(30_000_000_000)),
			always("type", quoted(kind)),
			always("actor", about(accounts, object(
				always("id", entityID),
				always("login", text(login)),
				always("display_login", text(login)),
				always("url", accountURL("")),
				always("avatar_url", avatarURL()),
			))),
			always("repo", object(always("id", entityID), always("name", text(repoName)), always("url", repoURL("")))),
			always("payload", object(payload...)),
			always("public", literal("true")),
			always("created_at", moment(secondsLayout, 20*time.Millisecond, time.Second)),
			sometimes(0.3, "org", about(20_000, object(
				always("id", entityID), always("login", text(login)), always("url", accountURL("")), always("avatar_url", avatarURL()),
			))),
		))}
	}
	action := func(list string) field { return always("action", enum(list)) }
	ref, refType := always("ref", branch()), always("ref_type", enum("branch|repository|tag"))
	pull, issue := always("pull_request", pullRequest()), always("issue", issue())
	return oneOf(
		event(477, "PushEvent", always("push_id", integer(16e9, 17e9)), always("size", count(1, 20)), ref,
			always("head", sha()), always("before", sha()), always("commits", array(1, 5, commit())),
			late(0.6, "forced", boolean(50))),
		event(120, "CreateEvent", ref, refType, always("master_branch", enum("main|master|develop")),
			always("description", nullable(50, prose(3, 15)))),
		event(66, "PullRequestEvent", action("opened|closed|reopened"), always("number", count(1, 30_000)), pull),
		event(95, "WatchEvent", action("started")),
		event(55, "IssueCommentEvent", action("created"), issue, always("comment", comment())),
		event(45, "DeleteEvent", ref, refType),
		event(30, "IssuesEvent", action("opened|closed|reopened"), issue),
		event(20, "PullRequestReviewEvent", action("created"), always("review", review()), pull),
		event(12, "PullRequestReviewCommentEvent", action("created"), always("comment", comment(
			always("diff_hunk", prose(20, 80)), always("path", filePath()), always("commit_id", sha()), always("line", count(1, 900)),
		)), pull),
		event(25, "ForkEvent", always("forkee", repository())),
		event(10, "ReleaseEvent", action("published"), always("release", release())),
		event(5, "CommitCommentEvent", always("comment", comment(always("commit_id", sha()), always("position", count(1, 200))))),
		event(5, "MemberEvent", action("added"), always("member", account())),
		event(5, "GollumEvent", always("pages", array(1, 3, object(
			always("page_name", text(word)), always("title", prose(1, 5)), action("edited|created"), always("sha", sha()),
		)))),
	)
}

const accounts, repositories = 150_000, 100_000

func login(g *generator) {
	entityWord(1)(g)
	g.out = append(g.out, '-')
	entityWord(2)(g)
}

func repoName(g *generator) {
	entityWord(3)(g)
	g.out = append(g.out, '/')
	entityWord(4)(g)
}

func accountURL(suffix string) value {
	return text(literal("https://api.example.com/users/"), login, literal(suffix))
}

func repoURL(suffix string) value {
	return text(literal("https://api.example.com/repos/"), repoName, literal(suffix))
}

// links gives a field NAME_url for each space-separated name.
func links(names string, url func(suffix string) value) []field {
	var fields []field
	for name := range strings.FieldsSeq(names) {
		fields = append(fields, always(name+"_url", url("/"+name)))
	}
	return fields
}

func avatarURL() value { return text(literal("https://avatars.example.com/u/"), entityID) }
func sha() value       { return text(hex(40)) }
func filePath() value  { return text(literal("src/"), word, literal("/"), word, literal(".go")) }
func past() value      { return moment(secondsLayout, 20*time.Millisecond, 400*day) }

func branch() value {
	return oneOf(weighted{3, enum("main|master|develop")}, weighted{2, text(word, literal("/"), word)})
}

// item has the fields that every issue, comment, release and the like begins with.
func item(kind string, more ...[]field) value {
	return object(slices.Concat([]field{
		always("id", integer(1e9, 2e9)),
		always("node_id", text(literal("N_"), hex(14))),
		always("url", text(literal("https://api.example.com/repos/"), repoName, literal("/"+kind+"/"), count(1, 30_000))),
	}, slices.Concat(more...))...)
}

func account() value {
	return about(accounts, object(slices.Concat([]field{
		always("login", text(login)),
		always("id", entityID),
		always("avatar_url", avatarURL()),
		always("url", accountURL("")),
		always("type", enum("User|Organization|Bot")),
		always("site_admin", boolean(1)),
		always("hireable", boolean(10)),
		always("view", enum("public|private")),
	}, links("html followers following starred repos events", accountURL))...))
}

func repository() value {
	return object(slices.Concat([]field{
		always("id", entityID),
		always("name", text(entityWord(4))),
		always("full_name", text(repoName)),
		always("owner", account()),
		always("description", nullable(30, prose(3, 15))),
		always("language", nullable(15, enum("Python|JavaScript|TypeScript|Java|Go|Rust|C++|C#|Ruby|Shell"))),
		always("license", nullable(40, object(
			always("key", enum("mit|apache-2.0|bsd-3-clause|mpl-2.0")), always("name", prose(2, 3)), always("featured", boolean(50)),
		))),
		always("topics", array(0, 6, text(word))),
		always("default_branch", enum("main|master|develop")),
		late(0.35, "template", object(always("id", entityID), always("full_name", text(repoName)))),
	},
		links("html forks keys teams hooks branches tags commits contents issues pulls releases labels compare merges archive", repoURL),
		each("private fork archived disabled has_issues has_projects has_wiki has_pages", boolean(30)),
		each("size stargazers_count watchers_count forks_count open_issues_count", count(0, 40_000)),
		each("created_at updated_at pushed_at", past()),
	)...)
}

func commit() value {
	return object(
		always("sha", sha()),
		always("author", about(accounts, object(always("email", text(login, literal("@example.com"))), always("name", text(login))))),
		always("message", prose(2, 18)),
		always("distinct", boolean(90)),
		always("url", text(literal("https://api.example.com/repos/"), repoName, literal("/commits/"), hex(12))),
		late(0.9, "signature", object(always("verified", boolean(80)), always("reason", enum("valid|unsigned|expired")))),
	)
}

func reactions() field {
	return always("reactions", object(each("total_count up down laugh hooray confused heart rocket eyes", count(0, 2))...))
}

// discussion has the fields that issues and pull requests share.
func discussion() []field {
	milestone := item("milestones", []field{
		always("title", prose(1, 3)), always("creator", account()), always("state", enum("open|closed")), always("due_on", past()),
	}, each("number open_issues closed_issues", count(0, 200)))
	label := item("labels", []field{always("name", text(word)), always("color", text(hex(6))), always("default", boolean(30))})
	return []field{
		always("number", count(1, 30_000)),
		always("title", prose(3, 12)),
		always("user", account()),
		always("labels", array(0, 3, label)),
		always("state", enum("open|closed")),
		always("locked", boolean(1)),
		always("assignee", nullable(88, account())),
		sometimes(0.12, "assignees", array(1, 2, account())),
		always("milestone", nullable(94, milestone)),
		always("comments", count(0, 60)),
		always("created_at", past()),
		always("updated_at", past()),
		always("closed_at", nullable(55, past())),
		always("author_association", enum("NONE|CONTRIBUTOR|OWNER|MEMBER|COLLABORATOR")),
		always("body", nullable(15, prose(5, 160))),
	}
}

func app() value {
	return item("apps", []field{
		always("slug", text(word)), always("owner", account()), always("description", prose(5, 25)),
		always("permissions", object(each("actions checks contents deployments issues metadata packages pages statuses", enum("read|write"))...)),
		always("events", array(1, 6, text(word))),
	})
}

func issue() value {
	return item("issues", discussion(), links("html labels comments events timeline", repoURL), []field{
		reactions(),
		sometimes(0.03, "via_app", app()),
		late(0.75, "sub_issues", object(each("total completed percent", count(0, 100))...)),
	})
}

func pullRequest() value {
	side := object(always("label", text(login)), always("ref", branch()), always("sha", sha()), always("user", account()), always("repo", repository()))
	return item("pulls", discussion(), links("html diff patch issue commits comments statuses", repoURL), []field{
		always("head", side),
		always("base", side),
		always("merged_at", nullable(60, past())),
		always("merge_commit_sha", nullable(30, sha())),
		always("merged_by", nullable(70, account())),
		sometimes(0.15, "requested_reviewers", array(1, 3, account())),
		sometimes(0.03, "requested_teams", array(1, 2, item("teams", each("name slug privacy permission", text(word))))),
		always("_links", object(each("self html issue comments review_comments commits statuses", object(always("href", repoURL("/pulls"))))...)),
		late(0.5, "auto_merge", object(always("enabled_by", account()), always("merge_method", enum("squash|merge|rebase")), always("commit_title", prose(3, 9)))),
	}, each("draft merged rebaseable", boolean(30)), each("commits additions deletions changed_files review_comments", count(0, 2000)))
}

func comment(more ...field) value {
	return item("comments", []field{
		always("user", account()), always("body", prose(3, 90)), reactions(), sometimes(0.1, "via_app", app()),
	}, each("created_at updated_at", past()), links("html issue", repoURL), more)
}

func review() value {
	return item("reviews", []field{
		always("user", account()), always("body", nullable(60, prose(2, 40))), always("commit_id", sha()),
		always("state", enum("approved|commented|changes_requested")), always("submitted_at", past()),
	})
}

func release() value {
	asset := item("assets", []field{
		always("name", text(word, literal(".tar.gz"))), always("uploader", account()), always("size", integer(1e3, 9e7)),
		always("download_count", count(0, 500)), always("created_at", past()), late(0.8, "digest", text(literal("sha256:"), hex(64))),
	})
	return item("releases", []field{
		always("author", account()),
		always("tag_name", text(literal("v"), count(0, 12), literal("."), count(0, 40), literal("."), count(0, 20))),
		always("name", prose(1, 5)), always("body", prose(10, 200)), always("assets", array(0, 4, asset)),
	}, each("draft prerelease", boolean(10)), each("created_at published_at", past()), links("html tarball zipball", repoURL))
}
