//! No secret reaches any output, and a stored plan takes its secrets from the environment.

use std::path::Path;

use super::SMALL;
use crate::support::*;

/// Prints what it is given in several forms, and fails until the file `mended` exists.
const PROGRAM: &str = "echo \"$@\"; env; echo \"bare $1 $HF_TOKEN $SWEPT_PASSWORD $INHERITED_TOKEN\"\n\
                       echo \"$@ $HF_TOKEN\" >given; test -e mended && echo '5 us'\n";

#[track_caller]
fn assert_free_of(secrets: &[String], text: &str, place: &dyn std::fmt::Debug) {
    for (number, secret) in secrets.iter().enumerate() {
        assert!(!text.contains(secret), "secret {number} is in {place:?}:\n{text}");
    }
}

fn assert_no_file_has(secrets: &[String], folder: &Path) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        assert_free_of(secrets, path.to_str().unwrap(), &"a path");
        match path.is_dir() {
            true => assert_no_file_has(secrets, &path),
            false => assert_free_of(secrets, &std::fs::read_to_string(&path).unwrap(), &path),
        }
    }
}

#[test]
fn secrets_planted_wherever_a_user_writes_text_are_in_no_output() {
    for (seed, redact) in [(1, &[][..]), (2, &["--redact"])] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut secret =
            |_| format!("7{}", String::from_iter((0..11).map(|_| random.alphanumeric())));
        let secrets = Vec::from_iter((0..22).map(&mut secret));
        let plant = |text: &str| {
            let numbered = secrets.iter().enumerate();
            numbered
                .fold(text.to_owned(), |text, (n, secret)| text.replace(&format!("<{n}>"), secret))
        };
        let sandbox = Sandbox::new()
            .with("INHERITED_TOKEN", plant("<0>"))
            .with("NCCL_OTEL_HEADERS", plant("Authorization=Bearer <1>"))
            .with("COLLPLAN_LOG", "debug");
        sandbox.write("bench.sh", PROGRAM);
        let plan = plant(&format!(
            "# export OLD_TOKEN=<2>\n{SMALL}description = 'See https://a.test/?token=<3>'\n\
             env = {{ HF_TOKEN = '<4>', NCCL_PROXY = \"http://me:<5>@proxy\", COPY = '<4>' }}\n\
             env_sweep = {{ SWEPT_PASSWORD = ['<6>', '<7>'] }}\n\
             [[variant]]\nname = 'own'\nenv = {{ api_key = '<8>' }} # password: <9>\n\
             [[variant]]\nname = 'other'\nresult = {{ regex = '(?m)^([0-9]+) us', unit = 'us' }}\n\
             command = ['sh', 'bench.sh', '<0>', 'ftp://me:<10>@h/{{bytes}}', '--password', '<11>',\n\
             'https://a.test/?n=1&token=<12>', 'A_SECRET=<13>', '-H', 'Authorization: Basic <14>']\n"
        ));
        let flags = [
            "--label=DB_PASSWORD=<15>",
            "--set=env.MY_SECRET=<16>",
            "--set=env.URL=https://a.test/?sig=<17>",
            r#"--set=launcher.args=["-x", "X_TOKEN=<18>", "-genv", "Y_TOKEN", "<19>"]"#,
            "--set=ops=all_reduce",
            "--set=bytes_grid=1K",
        ];
        let flags = flags.map(plant);
        let flags = [&flags.each_ref().map(String::as_str)[..], redact].concat();
        let mut ended = vec![sandbox.run(&plan, &flags).exits(3)];
        assert_no_file_has(&secrets, &sandbox.path("runs"));
        let given = std::fs::read_to_string(sandbox.path("given")).unwrap();
        assert_has(&given, &[&plant("<0> ftp://me:<10>@h/1024 --password <11>"), &secrets[4]]);

        sandbox.write("mended", "");
        ended.push(sandbox.run(&plan, &[&flags[..], &["--resume"]].concat()).exits(0));
        assert_eq!(sandbox.runs().len(), 1);
        let log = include_str!("../import/logs/nccl-tests.log");
        let command =
            "$ mpirun -x Z_TOKEN=<20> -x NCCL_PROXY=http://me:<21>@proxy all_gather_perf\n";
        sandbox.write("nccl.log", plant(command) + log);
        for command in [
            "show latest --json",
            "export latest --format jsonl --out runs/export.jsonl",
            "diff latest:own latest:other --out runs/diff",
            "import nccl.log",
        ] {
            ended.push(sandbox.collplan(&Vec::from_iter(command.split(' '))));
            assert!(
                ended.last().unwrap().code < Some(2),
                "{command}: {}",
                ended.last().unwrap().stderr
            );
        }
        assert_no_file_has(&secrets, &sandbox.path("runs"));
        for Ended { stdout, stderr, .. } in &ended {
            assert_free_of(&secrets, &format!("{stdout}{stderr}"), &"the terminal");
        }
    }
}

#[test]
fn a_stored_plan_names_its_secret_and_takes_it_from_the_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.write("bench.sh", PROGRAM);
    sandbox.write("mended", "");
    let plan = |value| {
        format!(
            "# Kept.\n{SMALL}env = {{ HF_TOKEN = {value}, MAX_TOKENS = 4096 }} # Kept too.\n\
             [[variant]]\nname = 'a'\ncommand = ['sh', 'bench.sh']\n\
             result = {{ regex = '^([0-9]+) us', unit = 'us' }}\n"
        )
    };
    let first = sandbox.run(&plan("'abc'"), &[]).exits(0).run_dir();
    assert_eq!(first.text("plan.toml"), plan("\"${secret:HF_TOKEN}\""));
    for file in ["plan.toml", "resolved.toml"] {
        let path = first.0.join(file);
        sandbox.unset("HF_TOKEN");
        sandbox.collplan(&["run", path.to_str().unwrap()]).exits(2).says(&["export HF_TOKEN"]);
        sandbox.set("HF_TOKEN", "renewed");
        let again = sandbox.collplan(&["run", path.to_str().unwrap()]).exits(0).run_dir();
        assert_eq!(again.manifest()["run_id"], first.manifest()["run_id"]);
        assert_eq!(std::fs::read_to_string(sandbox.path("given")).unwrap(), " renewed\n");
    }
}
