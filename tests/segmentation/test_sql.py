import csv
import io
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sqlglot import exp

import clamix_widgets as cw
from clamix_widgets.explain.build import build_profile
from clamix_widgets.explain.editing import create_segmentation
from clamix_widgets.segmentation.segmentation import Segmentation
from tests.segmentation.samples import KINDS, add_missing_values, fit_segmentation, load_table

pytestmark = pytest.mark.filterwarnings("ignore::clamix_widgets.UnseenValueWarning")

TABLE_NAME = 'new "rows"; --'
ROW_KINDS = [kind for kind in KINDS if kind != "distributions"]


def to_arrow(table):
    """Convert `table`, with a row number and with categoricals as their values."""
    columns = {
        name: column.astype(object) if column.dtype == "category" else column
        for name, column in table.items()
    }
    return pa.Table.from_pandas(pd.DataFrame(columns).assign(row=range(len(table))), preserve_index=False)


def run_duckdb(table, statement):
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register(TABLE_NAME, table)
        return connection.sql(statement).to_arrow_table().to_pandas()


def format_postgres_literal(value):
    if isinstance(value, list):
        return f"ARRAY[{', '.join(map(format_postgres_literal, value))}]::TEXT[]"
    return "NULL" if value is None else exp.Literal.string(str(value)).sql("postgres")


@pytest.fixture(scope="module")
def run_postgres():
    """Start a private PostgreSQL server on loopback, with a password."""
    directories = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), os.environ["PATH"]]
    if (initdb := shutil.which("initdb", path=os.pathsep.join(map(str, directories)))) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "PostgreSQL is not installed: apt install postgresql"
        )
    bin_directory, password = Path(initdb).parent, secrets.token_hex(16)
    # PostgreSQL refuses to run as root, and its own user cannot enter pytest's directories.
    user = "postgres" if os.geteuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "password").write_text(password)
        if user:
            shutil.chown(directory, user)

        def run_program(name, *arguments):
            subprocess.run(
                [bin_directory / name, "-D", "data", *arguments], check=True, cwd=directory, user=user
            )

        def run_statement(table, statement):
            with duckdb.connect() as connection:
                types = [
                    exp.DataType.build(str(each), "duckdb").sql("postgres")
                    for each in connection.from_arrow(table).types
                ]
            name, *columns = (
                exp.to_identifier(x, quoted=True).sql("postgres") for x in (TABLE_NAME, *table.column_names)
            )
            rows = ", ".join(
                f"({', '.join(map(format_postgres_literal, row.values()))})" for row in table.to_pylist()
            )
            script = (
                f"CREATE TEMPORARY TABLE {name} ({', '.join(map('{} {}'.format, columns, types, strict=True))});\n"
                f"INSERT INTO {name} VALUES {rows};\n{statement};"
            )
            result = subprocess.run(
                [
                    bin_directory / "psql",
                    "-Xq",
                    "--csv",
                    "-vON_ERROR_STOP=1",
                    "-h127.0.0.1",
                    f"-p{port}",
                    "-Utest",
                    "postgres",
                ],
                input=script,
                capture_output=True,
                encoding="utf-8",
                env={"PGPASSWORD": password, "PGCLIENTENCODING": "UTF8"},
                check=False,
            )
            assert result.returncode == 0, result.stderr[:2000]
            header, *records = csv.reader(io.StringIO(result.stdout))
            return pd.DataFrame(records, columns=header).astype({"row": int})

        run_program(
            "initdb", "-Utest", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-locale", "--no-sync"
        )
        options = (
            f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off -c jit=off"
        )
        run_program("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield run_statement
        finally:
            run_program("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(scope="module")
def run_spark():
    builder = (
        pytest.importorskip("pyspark.sql")
        .SparkSession.builder.master("local[1]")
        .config("spark.ui.enabled", "false")
    )
    session = (
        builder.config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .getOrCreate()
    )

    def run_statement(table, statement):
        with tempfile.TemporaryDirectory() as directory:
            pytest.importorskip("pyarrow.parquet").write_table(table, path := f"{directory}/rows.parquet")
            session.read.parquet(path).createOrReplaceTempView(
                exp.to_identifier(TABLE_NAME, quoted=True).sql("spark")
            )
            result = session.sql(statement)
            return pd.DataFrame(result.collect(), columns=result.columns)

    yield run_statement
    session.stop()


@pytest.fixture(params=["duckdb", "postgres", pytest.param("spark", marks=pytest.mark.spark)])
def dialect(request):
    return request.param


@pytest.fixture
def assert_same_labels(request, dialect):
    run_statement = run_duckdb if dialect == "duckdb" else request.getfixturevalue(f"run_{dialect}")

    def compare_labels(segmentation, table, column="cluster"):
        result = run_statement(to_arrow(table), segmentation.to_sql(TABLE_NAME, dialect)).sort_values("row")
        assert list(result.columns) == [*table.columns, "row", column]
        expected = segmentation.predict(table).astype(str)
        assert expected.nunique() > 1
        assert result[column].astype(str).tolist() == expected.tolist()

    return compare_labels


@pytest.mark.parametrize("kind", ROW_KINDS)
def test_sql_assigns_as_predict_does(kind, assert_same_labels):
    table = pd.concat([load_table(kind), add_missing_values(load_table(kind))], ignore_index=True)
    assert_same_labels(Segmentation.from_json(fit_segmentation(kind)[0].to_json()), table)


def make_awkward_table(seed, row_count=240):
    rng = np.random.default_rng(seed)
    groups = rng.integers(3, size=row_count)

    def draw_values(values):
        return [values[index] for index in (groups + rng.integers(2, size=row_count)) % len(values)]

    table = pd.DataFrame(
        {
            'a "quoted".name': groups + rng.normal(size=row_count),
            "it's `$1` %s \\": np.where(rng.random(row_count) < 0.3, 0, rng.lognormal(groups, 1)),
            "select": draw_values(["O'Brien", "back\\slash", "'); DROP TABLE x; --", "Žiri 東京"]),
            "source_row": draw_values([True, False]),
            "_source": draw_values([1, 2, 3, 5]),
            "Cluster": draw_values(["Yes", "No", "Don't know"]),
            "trust": draw_values(["Strongly disagree", "Disagree", "Agree", "Strongly agree", "Don't know"]),
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(groups * 300 + rng.integers(400, size=row_count), "D"),
            "games": [
                ";".join(sorted({*pair}))
                for pair in zip(
                    draw_values(["Go", "C++ (x)", "Chess"]),
                    rng.choice(["Go", "Tag", "Chess"], row_count),
                    strict=True,
                )
            ],
            "tags": [
                sorted({*pair})
                for pair in zip(
                    draw_values(["a", "b'", "c"]), rng.choice(["a", "d"], row_count).tolist(), strict=True
                )
            ],
            "age": np.where(
                rng.random(row_count) < 0.1, -9, 30 + 10 * groups + rng.integers(20, size=row_count)
            ),
        }
    )
    return add_missing_values(table.astype({"source_row": "boolean"}), 0.1)


@pytest.mark.parametrize("method", ["auto", "leaders", "kmeans"])
def test_awkward_names_and_every_column_type(method, assert_same_labels):
    table = make_awkward_table(0)
    schema = cw.infer_schema(table, missing_values={"age": [-9]})
    assert {variable.option.option_set.kind for variable in schema.variables if variable.option} == {
        "delimited",
        "list",
    }
    profile, _ = build_profile(table, method=method, n_clusters=3, schema=schema, inputs=list(table))
    new_table = make_awkward_table(1)
    new_table.iloc[1:6, 0] = [np.inf, -np.inf, 1e9, -1e9, 0]
    new_table.iloc[6:9, 2] = ["unseen", " O'Brien\t", ""]
    assert_same_labels(create_segmentation(profile).rename(0, "'; --\\"), new_table, "cluster_")


def test_a_non_answer_to_a_multi_select_question_is_missing(assert_same_labels):
    cells = ["A, B", "B", "A, C", "C", "B, C", "A", "Prefer not to say"]
    table = pd.DataFrame({"letters": np.random.default_rng(0).choice(cells, 200)})
    segmentation = cw.explore(table, n_clusters=3).segmentation
    assert (segmentation.predict(table) == -1).equals((table["letters"] == cells[-1]).rename("cluster"))
    assert_same_labels(segmentation, table)


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_a_mixture_integrates_out_any_pattern_of_nulls(covariance_type, assert_same_labels):
    table = load_table("auto")[["length", "curb-weight", "horsepower", "price"]]
    model = cw.LatentClassMixture(4, covariance_type=covariance_type).fit(table)
    assert model.covariance_type_ == covariance_type
    assert_same_labels(create_segmentation(cw.ClusterProfile(table, model)), add_missing_values(table, 0.5))


def test_pipelines_that_the_user_fitted(assert_same_labels):
    table = load_table("auto")
    model = make_pipeline(cw.TableEncoder(scaling="robust", missing="median"), cw.KCCA(4)).fit(table)
    assert_same_labels(create_segmentation(cw.ClusterProfile(table, model)), add_missing_values(table))
    numbers = table[["length", "curb-weight"]]
    assert_same_labels(create_segmentation(cw.ClusterProfile(numbers, cw.KCCA(3).fit(numbers))), numbers)


@pytest.mark.parametrize("dialect_name", ["duckdb", "postgres", "spark"])
def test_the_result_is_one_select_statement(dialect_name):
    statement = fit_segmentation("split")[0].to_sql("sales.customers", dialect_name, column="segment")
    (select,) = sqlglot.parse(statement, dialect_name)
    assert isinstance(select, exp.Select)
    assert select.named_selects[-1] == "segment"
    assert ("sales", "customers") in {(table.db, table.name) for table in select.find_all(exp.Table)}


def test_what_sql_cannot_express_is_named():
    numbers = load_table("auto")[["length", "curb-weight"]]
    for labels, message in [
        (KMeans(2, n_init=1).fit(numbers), "cannot express this KMeans"),
        (cw.KCCA(2).fit(numbers.to_numpy()), "fitted on an array"),
        (cw.Leaders(2).fit(numbers.to_numpy()), "fitted on an array"),
        (numbers["length"] > 170, "created from labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            create_segmentation(cw.ClusterProfile(numbers, labels)).to_sql("cars")
    with pytest.raises(ValueError, match="Distributions"):
        fit_segmentation("distributions")[0].to_sql("pyramids")
    with pytest.raises(ValueError, match="dialect must be one of 'duckdb', 'postgres', 'spark'; got 'mysql'"):
        fit_segmentation("leaders")[0].to_sql("cars", "mysql")
    with pytest.raises(ValueError, match="table must be a name"):
        fit_segmentation("leaders")[0].to_sql(numbers)
