import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.api.FieldSchema;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.ql.Driver;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.session.SessionState;

/**
 * HiveJudge DIR: real Hive runs the statements in DIR/statements.json against an empty metastore.
 * DIR/report.json gets each one's answer and the tables that then exist.
 */
public class HiveJudge {
  public static void main(String[] args) throws Exception {
    String dir = args[0];
    HiveConf conf = configure(dir);
    SessionState.start(conf);
    Hive hive = Hive.getWithoutRegisterFns(conf); // without this, Driver hangs
    Driver driver = new Driver(conf);
    ObjectMapper json = new ObjectMapper();

    var answers = new ArrayList<Map<String, Object>>();
    for (String statement : json.readValue(new File(dir, "statements.json"), String[].class)) {
      answers.add(run(driver, statement));
    }
    var tables = new HashMap<String, Object>();
    for (String database : hive.getAllDatabases()) {
      for (String name : hive.getAllTables(database)) {
        tables.put(database + "." + name, describe(hive.getMSC().getTable(database, name)));
      }
    }
    json.writeValue(new File(dir, "report.json"), Map.of("Answers", answers, "Tables", tables));
    System.exit(0);
  }

  static HiveConf configure(String dir) {
    HiveConf conf = new HiveConf();
    conf.set("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:m;create=true");
    conf.set("datanucleus.schema.autoCreateAll", "true");
    conf.set("hive.metastore.schema.verification", "false");
    conf.set("hive.metastore.warehouse.dir", dir + "/warehouse");
    conf.set("hive.exec.scratchdir", dir + "/scratch");
    conf.set("hive.exec.local.scratchdir", dir + "/local");
    conf.set("hive.downloaded.resources.dir", dir + "/resources");
    conf.set("hive.cbo.enable", "false"); // Calcite is not bundled
    conf.set("hive.stats.autogather", "false");
    conf.set("fs.s3.impl", LocalS3.class.getName());
    LocalS3.root = new File(dir, "s3");
    LocalS3.root.mkdirs();
    return conf;
  }

  static Map<String, Object> run(Driver driver, String statement) {
    try {
      var response = driver.run(statement);
      if (response.getResponseCode() != 0) {
        return Map.of("Error", String.valueOf(response.getErrorMessage()));
      }
      var rows = new ArrayList<String>();
      while (driver.getResults(rows)) {}
      return Map.of("Rows", rows);
    } catch (Exception e) {
      return Map.of("Error", e.toString());
    }
  }

  static Map<String, Object> describe(Table table) {
    var storage = table.getSd();
    return Map.of(
        "Type", table.getTableType(),
        "Columns", columns(storage.getCols()),
        "PartitionKeys", columns(table.getPartitionKeys()),
        "Location", Objects.toString(storage.getLocation(), ""),
        "InputFormat", Objects.toString(storage.getInputFormat(), ""),
        "OutputFormat", Objects.toString(storage.getOutputFormat(), ""),
        "SerDe", Objects.toString(storage.getSerdeInfo().getSerializationLib(), ""),
        "SerDeParameters", storage.getSerdeInfo().getParameters(),
        "Parameters", table.getParameters());
  }

  static List<Map<String, String>> columns(List<FieldSchema> fields) {
    return fields.stream()
        .map(f -> Map.of("Name", f.getName(), "Type", f.getType(), "Comment", Objects.toString(f.getComment(), "")))
        .toList();
  }

  /** Serves s3:// from a local folder, since Hive looks at a table's location. */
  public static class LocalS3 extends RawLocalFileSystem {
    static File root;
    URI uri;

    @Override
    public void initialize(URI name, Configuration conf) throws IOException {
      super.initialize(name, conf);
      uri = URI.create("s3://" + name.getAuthority());
    }

    @Override
    public URI getUri() {
      return uri == null ? URI.create("s3://bucket/") : uri; // the superclass's constructor asks
    }

    @Override
    public File pathToFile(Path path) {
      return new File(root, path.toUri().getPath());
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
      File file = pathToFile(path);
      if (!file.exists()) {
        throw new FileNotFoundException(path.toString());
      }
      return new FileStatus(file.length(), file.isDirectory(), 1, 1, 0, path);
    }
  }
}
