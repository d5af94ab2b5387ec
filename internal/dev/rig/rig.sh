#!/usr/bin/env bash
# A local stand-in for Amazon Athena: MinIO (S3), moto (Glue, STS, Athena's API) and Trino (queries).
#
#   rig.sh test [ARG...]     install, start what is not running, run "go test -tags engine ARG..."
#                            (./... by default), and stop what this command started
#   rig.sh install           install the servers, and Spark with its Hive jars
#   rig.sh up                start whatever is not running and wait until it is ready
#   rig.sh down [NAME...]    stop trino, moto and minio, or those named
#   rig.sh stopped           name the servers that are not running
#   rig.sh env               print client settings:  eval "$(rig.sh env)"
#   rig.sh lint [ARG...]     install the pinned golangci-lint and run it
#   rig.sh sql "QUERY"       run one statement in Trino; prints one JSON array per row
#
# The Go package beside this file also calls "settings", "build" and "hive".
# Everything is kept under RIG_HOME. Needs Linux, micromamba and curl.
# moto keeps the Glue catalog in memory, so S3 is emptied too whenever moto starts afresh.
set -euo pipefail

HERE=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
ROOT=$(realpath "$HERE/../../..")
CHECKOUT=$(cksum <<<"$ROOT" | cut -d' ' -f1)
RIG_HOME=$(realpath -m "${RIG_HOME:-${XDG_CACHE_HOME:-$HOME/.cache}/athena-rig}")
S3_PORT=${RIG_S3_PORT:-19000}
MOTO_PORT=${RIG_MOTO_PORT:-15000}
TRINO_PORT=${RIG_TRINO_PORT:-18080}
S3_URL=http://127.0.0.1:$S3_PORT
MOTO_URL=http://127.0.0.1:$MOTO_PORT
TRINO_URL=http://127.0.0.1:$TRINO_PORT
KEY=testing SECRET=testing-secret REGION=us-east-1 BUCKET=rig
ENVS=$RIG_HOME/envs RUN=$RIG_HOME/run LOGS=$RIG_HOME/logs
PYTHON=$ENVS/aws/bin/python
SERVERS=(trino moto minio)

die() { echo "rig.sh: $*" >&2; exit 1; }

# One NAME=VALUE a line. An empty value stands for a variable that must not be set.
cmd_settings() {
	printf '%s=\n' AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_IGNORE_CONFIGURED_ENDPOINT_URLS
	printf '%s=%s\n' \
		AWS_EC2_METADATA_DISABLED true \
		AWS_CONFIG_FILE /dev/null AWS_SHARED_CREDENTIALS_FILE /dev/null \
		AWS_ACCESS_KEY_ID "$KEY" AWS_SECRET_ACCESS_KEY "$SECRET" \
		AWS_REGION "$REGION" AWS_DEFAULT_REGION "$REGION" \
		AWS_ENDPOINT_URL "$MOTO_URL" AWS_ENDPOINT_URL_GLUE "$MOTO_URL" \
		AWS_ENDPOINT_URL_ATHENA "$MOTO_URL" AWS_ENDPOINT_URL_STS "$MOTO_URL" \
		AWS_ENDPOINT_URL_S3 "$S3_URL" \
		RIG_HOME "$RIG_HOME" RIG_BUCKET "$BUCKET" RIG_TRINO_URL "$TRINO_URL" RIG_PYTHON "$PYTHON" \
		RIG_SPARK "$ENVS/spark"
}

cmd_env() {
	local name value
	cmd_settings | while IFS='=' read -r name value; do
		if [[ -n $value ]]; then printf 'export %s=%q\n' "$name" "$value"; else echo "unset $name"; fi
	done
}

install_env() { # NAME PACKAGE...
	local name=$1 dir=$ENVS/$1
	shift
	[[ $(cat "$dir/.installed" 2>/dev/null) == "$*" ]] && return
	command -v micromamba >/dev/null ||
		die "micromamba is needed to install $*, and is not on PATH; see https://mamba.readthedocs.io"
	echo "installing $*" >&2
	mkdir -p "$ENVS" "$LOGS"
	rm -rf "$dir"
	micromamba create -y -p "$dir" --override-channels -c conda-forge "$@" >"$LOGS/install-$name.log" 2>&1 ||
		{ tail -n 20 "$LOGS/install-$name.log" >&2; die "could not install $name"; }
	echo "$*" >"$dir/.installed"
}

cmd_install() {
	install_env trino trino-server=434
	install_env aws python=3.13 moto=5.1.22 flask flask-cors boto3 pyarrow pyiceberg minio-server
	install_env spark pyspark=4.1.2 python=3.12 openjdk=21
}

# Each checkout has a cache of its own. Cached findings name files by their full path, so in
# a shared cache those of another checkout would be reported here, past their exclusions.
cmd_lint() {
	install_env lint golangci-lint=2.12.2
	cd "$ROOT"
	GOLANGCI_LINT_CACHE=$RIG_HOME/lint/$CHECKOUT "$ENVS/lint/bin/golangci-lint" run "$@"
}

# A pid file holds the pid and its start time, so that a reused pid is never signalled.
started_at() { sed 's/.*) //' "/proc/$1/stat" 2>/dev/null | awk '$1 != "Z" { print $20 }'; }

running() {
	local pid since
	[[ -f $RUN/$1.pid ]] && read -r pid since <"$RUN/$1.pid" &&
		[[ -n $since && $(started_at "$pid") == "$since" ]]
}

start() { # NAME PORT COMMAND...
	local name=$1 port=$2
	shift 2
	running "$name" && return
	if grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$port") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6; then
		die "port $port, wanted for $name, is in use"
	fi
	nohup "$@" </dev/null >"$LOGS/$name.log" 2>&1 &
	echo "$! $(started_at $!)" >"$RUN/$name.pid"
}

stop() {
	local pid i
	if running "$1"; then
		read -r pid _ <"$RUN/$1.pid"
		kill "$pid"
		for ((i = 0; i < 100; i++)); do running "$1" || break; sleep 0.1; done
		if running "$1"; then kill -KILL "$pid"; fi
	fi
	rm -f "$RUN/$1.pid"
}

await() { # NAME COMMAND...
	local name=$1 deadline=$((SECONDS + 240))
	shift
	until "$@" >/dev/null 2>&1; do
		if ! running "$name" || ((SECONDS > deadline)); then
			tail -n 30 "$LOGS/$name.log" >&2
			die "$name did not start; see $LOGS/$name.log"
		fi
		sleep 0.5
	done
}

get() { curl -fsS --noproxy '*' --max-time 5 "$1"; }

# Trino reports that it has started a few seconds before it can scan a table, so scan one.
trino_ready() {
	get "$TRINO_URL/v1/info" | grep -q '"starting":false' &&
		cmd_sql "CREATE SCHEMA IF NOT EXISTS hive.rig WITH (location = 's3://$BUCKET/.rig')" &&
		cmd_sql 'CREATE TABLE IF NOT EXISTS hive.rig.ready AS SELECT 1 AS ok' &&
		[[ $(cmd_sql 'SELECT sum(ok) FROM hive.rig.ready') == '[1]' ]]
}

configure_trino() {
	local dir=$RUN/trino plugin shared hive
	rm -rf "$dir"
	mkdir -p "$dir/etc/catalog" "$dir/plugin"
	for plugin in hive iceberg; do ln -s "$ENVS/trino/opt/trino-server/plugin/$plugin" "$dir/plugin/"; done
	cat >"$dir/etc/config.properties" <<-END
		coordinator=true
		node-scheduler.include-coordinator=true
		node.environment=rig
		node.id=rig
		node.bind-ip=127.0.0.1
		node.internal-address=127.0.0.1
		http-server.http.port=$TRINO_PORT
		http-server.log.enabled=false
		discovery.uri=$TRINO_URL
		web-ui.enabled=false
		tracing.enabled=false
	END
	shared="hive.metastore.glue.region=$REGION
hive.metastore.glue.endpoint-url=$MOTO_URL
hive.metastore.glue.aws-access-key=$KEY
hive.metastore.glue.aws-secret-key=$SECRET
hive.metastore.glue.max-error-retries=0
hive.metastore.glue.default-warehouse-dir=s3://$BUCKET/warehouse
fs.hadoop.enabled=false
fs.native-s3.enabled=true
s3.endpoint=$S3_URL
s3.region=$REGION
s3.path-style-access=true
s3.aws-access-key=$KEY
s3.aws-secret-key=$SECRET"
	hive="connector.name=hive
hive.metastore=glue
hive.security=allow-all
hive.table-statistics-enabled=false
hive.collect-column-statistics-on-write=false
hive.non-managed-table-writes-enabled=true
hive.parquet.time-zone=UTC
hive.orc.time-zone=UTC"
	# "hive" reads sub-directories and projects partitions; "hive_plain" keeps Trino's defaults.
	printf '%s\n' "$shared" "$hive" hive.recursive-directories=true hive.partition-projection-enabled=true \
		hive.iceberg-catalog-name=iceberg >"$dir/etc/catalog/hive.properties"
	printf '%s\n' "$shared" "$hive" >"$dir/etc/catalog/hive_plain.properties"
	printf '%s\n' "$shared" connector.name=iceberg iceberg.catalog.type=glue >"$dir/etc/catalog/iceberg.properties"
}

cmd_up() {
	[[ -f $ENVS/trino/.installed && -f $ENVS/aws/.installed ]] || die "run 'rig.sh install' first"
	eval "$(cmd_env)"
	mkdir -p "$RUN/trino" "$LOGS"
	if ! running moto; then stop minio; rm -rf "$RUN/s3"; fi
	running trino || configure_trino
	cd "$RUN/trino"
	start trino "$TRINO_PORT" "$ENVS/trino/bin/java" -Xmx2G -XX:+UseG1GC -XX:TieredStopAtLevel=1 \
		-XX:ReservedCodeCacheSize=256M -XX:+ExitOnOutOfMemoryError -Djdk.attach.allowAttachSelf=true \
		-Djava.net.preferIPv4Stack=true -Dfile.encoding=UTF-8 -Duser.timezone=UTC \
		-Dconfig=etc/config.properties -cp "$ENVS/trino/opt/trino-server/lib/*" io.trino.server.TrinoServer
	cd "$RUN"
	start minio "$S3_PORT" env MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
		MINIO_ROOT_USER="$KEY" MINIO_ROOT_PASSWORD="$SECRET" \
		"$ENVS/aws/bin/minio" server --address "127.0.0.1:$S3_PORT" --certs-dir "$RUN/certs" "$RUN/s3"
	start moto "$MOTO_PORT" "$PYTHON" "$HERE/moto_glue.py" -H 127.0.0.1 -p "$MOTO_PORT"
	await minio get "$S3_URL/minio/health/cluster"
	await moto get "$MOTO_URL/moto-api/"
	"$PYTHON" - "$BUCKET" <<-'END'
		import sys, boto3
		s3 = boto3.client("s3")
		if sys.argv[1] not in [b["Name"] for b in s3.list_buckets()["Buckets"]]: s3.create_bucket(Bucket=sys.argv[1])
	END
	await trino trino_ready
	echo "S3 $S3_URL  Glue $MOTO_URL  Trino $TRINO_URL" >&2
}

cmd_down() {
	local name
	(($#)) || set -- "${SERVERS[@]}"
	for name; do stop "$name"; done
}

cmd_stopped() {
	local name
	for name in "${SERVERS[@]}"; do running "$name" || echo "$name"; done
}

cmd_test() {
	cmd_install
	mapfile -t ours < <(cmd_stopped)
	if ((${#ours[@]})); then trap 'cmd_down "${ours[@]}"' EXIT; fi
	(cmd_up)
	cd "$ROOT"
	go test -tags engine -count=1 "${@:-./...}"
}

# Prints the path of this checkout's athenaload. Test packages run at once, and share one build.
cmd_build() {
	local dir=$RIG_HOME/bin/$CHECKOUT
	mkdir -p "$dir"
	flock "$dir" go build -C "$ROOT" -buildvcs=false -o "$dir/athenaload" ./cmd/athenaload
	echo "$dir/athenaload"
}

cmd_hive() { # DIR, which holds statements.json and gets report.json
	local jars=$ENVS/spark/lib/python3.12/site-packages/pyspark/jars
	[[ -f $ENVS/spark/.installed ]] || die "run 'rig.sh install' first"
	cd "$1"
	"$ENVS/spark/bin/javac" -J-XX:TieredStopAtLevel=1 -proc:none -cp "$jars/*" -d classes "$HERE/HiveJudge.java"
	"$ENVS/spark/bin/java" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dfile.encoding=UTF-8 \
		--add-opens=java.base/java.net=ALL-UNNAMED -cp "classes:$jars/*" HiveJudge "$PWD"
}

# RIG_CATALOG picks the default catalog; RIG_PROPERTIES is a list such as "hive.orc_use_column_names=true".
cmd_sql() {
	[[ $# == 1 ]] || die 'usage: rig.sh sql "QUERY"'
	running trino || die "Trino is not running; run 'rig.sh up'"
	"$PYTHON" "$HERE/trino_sql.py" "$TRINO_URL" "$1"
}

case ${1:-} in
test | install | up | down | stopped | env | lint | sql | settings | build | hive) "cmd_$1" "${@:2}" ;;
*) die 'usage: rig.sh test [ARG...] | install | up | down [NAME...] | stopped | env | lint [ARG...] | sql "QUERY"' ;;
esac
