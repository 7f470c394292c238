/* What is masked in a settings file and what is left, and when a secret is put back. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "secrets/host_file.h"
#include "secrets/keys.h"
#include "secrets/names.h"
#include "secrets/text/judge.h"
#include "secrets/text/mask.h"

#define PLACEHOLDER_BYTES (strlen(PLACEHOLDER_PREFIX) + 8)
#define TOKEN \
    "ghp_"    \
    "a1B2c3D4e5F6g7H8i9J0k1L2"
#define PEM "-----BEGIN PRIVATE KEY-----\nTWFkZVVw\nbm9rZXk=\n-----END PRIVATE KEY-----"

static struct slice text(const char *string)
{
    return slice_of(string, strlen(string));
}

/* In a sample, the secrets are between « and ». Gives the file, or with `hides` the file with "§" for each secret. */
static void expand(const char *sample, bool hides, struct buffer *out)
{
    for (const char *start; (start = strstr(sample, "«")); sample = strstr(start, "»") + strlen("»")) {
        buffer_append(out, sample, start - sample);
        start += strlen("«");
        buffer_append(out, hides ? "§" : start, hides ? strlen("§") : (size_t)(strstr(start, "»") - start));
    }
    buffer_append_text(out, sample);
}

static void abbreviate(const char *masked, struct buffer *out)
{
    for (const char *start; (start = strstr(masked, PLACEHOLDER_PREFIX)); masked = start + PLACEHOLDER_BYTES) {
        buffer_append(out, masked, start - masked);
        buffer_append_text(out, "§");
    }
    buffer_append_text(out, masked);
}

/* It must mask exactly the marked parts, and restore them after an edit elsewhere. */
static void check_sample(enum secret_syntax syntax, const char *sample)
{
    AUTO_BUFFER struct buffer file = { 0 }, expected = { 0 }, masked = { 0 }, seen = { 0 }, again = { 0 };
    AUTO_BUFFER struct buffer restored = { 0 }, altered = { 0 };

    expand(sample, false, &file);
    expand(sample, true, &expected);
    assert_true(secrets_mask(buffer_slice(&file), syntax, &masked) >= 0);
    abbreviate(masked.data, &seen);
    assert_string_equal(seen.data, expected.data);
    assert_int_equal(secrets_mask(buffer_slice(&masked), syntax, &again), 0);

    buffer_append_text(&masked, "\nPORT=1\n");
    assert_int_equal(secrets_restore(buffer_slice(&masked), buffer_slice(&file), syntax, &restored, &altered), 0);
    buffer_append_text(&file, "\nPORT=1\n");
    assert_string_equal(restored.data, file.data);
    assert_string_equal(buffer_text(&altered), "");
}

static void check_samples(enum secret_syntax syntax, const char *const *samples)
{
    for (; *samples; samples++)
        check_sample(syntax, *samples);
}

static void variables_keep_what_is_plainly_harmless(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "HTTP_PORT=3000\nDEBUG=true\nNODE_ENV=development\nHOST=0.0.0.0\nEMPTY=\nRATIO=0.5\nWAIT=30s",
            "LOG_LEVEL=INFO\nAPP_NAME=\"My Shop\"\nAWS_REGION=eu-west-1\nTZ=Europe/Berlin\nDB_USER=postgres",
            "API_URL=https://api.example.test/v1\nREDIS_URL=redis://localhost:6379/0\nDATABASE_URL=sqlite:///./dev.db",
            "CORS_ORIGINS=http://localhost:3000,http://localhost:5173\nMODEL=gpt-4o-mini\nMAX_TOKENS=4096",
            "TOKEN_TTL=3600\nAUTH_ENABLED=false\nNEXTAUTH_URL=http://localhost:3000\nKEY_FILE=./certs/dev.key",
            "PASSWORD=${DB_PASSWORD}\nexport PATH=$PWD/bin:$PATH\nexport TOKEN=$(pass show work/api)",
            "NODE_OPTIONS=--max-old-space-size=4096\nMAIL_FROM=shop@example.test\nDATABASE_URL=file:./dev.db",
            "use flake\nlayout python\ndotenv\n# See https://example.test/docs/set-up for more\n", NULL });
}

static void any_other_variable_is_masked(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "API_KEY=«abc»\nSTRIPE=«hunter»\nPIN=«1234»\nDB_PASSWORD=«test»\nPASSWORD_PROD=«80»\nACCOUNT=«123456789»",
            "export A_SECRET=\"«two words»\" # why\nB='«it»'\nC = «spaced» \nD: «yaml»\nE=«a#b»\nF=«$ecret1»",
            "\xef\xbb\xbfTOKEN=«a»\r\nDEBUG=1\r\nKEY=«b»\r\n", "TOKEN=«a»\rDEBUG=1\rKEY=«b»\r",
            "KEY=\"«" PEM "»\"\nDEBUG=1", "KEY=«" PEM "»\nDEBUG=1", "«" PEM "»\nDEBUG=1", "JSON='«{\n\"a\": \"b\"\n}»'",
            "A=«\"never closed\nB=\"x\"»\nDEBUG=1", "A=«\"never closed»\nDEBUG=1",
            "# OLD_KEY=«abc»\n#PORT=1\n# for staging: «" TOKEN "»\nDEBUG=1 # password=«abc»", "«SOMETHING»\n",
            "CARD=«4242 4242 4242 4242»", "BUILD_TAG=«9f86d081884c7d659a2feaa0c55ad015»",
            "DB_CONNECTION=«Server=db;Password=abc»\nDATABASE_URL=«me:abc@tcp(db:3306)/shop»\nX=«${Y:-abc}»",
            "A_TOKEN=«one»\nA_TOKEN=«two»", NULL });
}

static void quantities_servers_and_tools_are_harmless_but_not_their_likes(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "MAX_UPLOAD=10485760\nRATE_LIMIT_WINDOW=900000\nSEED=123456\nUPLOAD_QUOTA=5000000kb",
            "KAFKA_BROKERS=kafka:9092\nES_NODES=es-1:9200,es-2:9200\nCC=gcc\nCFLAGS=-O2 -Wall\nHEALTHCHECK=/health",
            "MAX_PIN=«123456»\nMAX_CODE=«123456»\nOTP_SEED=«123456»\nSEED=«ripe lemon»\nMAX_UPLOAD=«hunter»",
            "KAFKA_LOGIN=«admin:1234»\nKAFKA_BROKERS=«me:hunter»\nCC=«4242 4242 4242 4242»\nCFLAGS=«-DPASSWORD=abc»",
            NULL });
}

static void a_password_may_look_like_a_variable_or_a_path(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "DB_PASSWORD='«$ECRET99»'\nDB=pg://me:$PASSWORD@h/d\nDB2='pg://me:«$ECRET»@h/d'\nPASSWORD=\"$DB_PASSWORD\"",
            "P2_PASSWORD=«/hunter2»\nA_KEY=«/hunter/two»\nPASSWORD=/run/secrets/db\nSSL_KEY=/pki/a.pem", NULL });
    check_sample(SYNTAX_SETTINGS, "password = '«$ECRET99»'\ntoken = «/hunter2»");
}

static void a_script_keeps_its_shape(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "if [ \"$X\" = \"y\" ]; then export STRIPE=«abc,1»; fi\ntest -f a && A='«b c»' PORT=1 B=$(pass show b) run",
            "declare -x A=«abc»\n(export B=«abc»)\nif a; then\n  C=«abc»; fi",
            "case a in\nb) D=«abc»;;\n*)\n E=\"«e»\" ;;\nesac",
            "API_KEYS=(\n  «abc»\n  \"«d e»\" # password=«f»\n)\nPORTS=(80 443)\ndeclare -a B=(«abc»)\nB+=(«d»)",
            "A=$(\n  pass show a\n)\nB=«(abc)d»\nC=«a;b»", NULL });
}

static void a_changed_tracked_file_loses_only_credentials(void **state)
{
    check_sample(SYNTAX_TRACKED_ENV,
                 "CLIENT_ID=a1b2c3\nAPI_KEY=«123» # mine\nDB=pg://me:«abc»@h/d\nGH=«" TOKEN "»\n#PASSWORD=«a»");
}

static void documents_are_masked_by_their_structure(void **state)
{
    check_samples(
        SYNTAX_SETTINGS,
        (const char *[]){
            "{\n \"args\": [\n  \"--api-key\",\n  \"«abc»\"\n ], // password=«old»\n \"a\": 1\n}",
            "{\n \"a\": \"x token=\\\"«b»\\\" c\"\n}",
            "args:\n- --token\n- «abc»\nenvironment:\n  - DB_PASSWORD=«a b;c»\npassword: &mine '«it''s»' # why\n",
            "password «abc:»\nmy db: {token: «abc»}",
            "tags = {\n  name = \"a\"\n  password = \"«abc»\"\n}\nsecret = «{SSHA}abc»\ntoken = «{abc}»", NULL });
    check_samples(SYNTAX_SECRETS,
                  (const char *[]){
                      "keys = [\n  \"«abc»\", # one\n  '«d»',\n]\nport = 5432 # usual\n\"ключ\" = \"«abc»\"",
                      "a:\n- &one\n  b: «abc»\n", "base: &base\n  a: «abc»\nprod:\n  <<: *base\n  list:\n    - «abc»\n",
                      "{\"Db:Main\": \"«abc»\"}", NULL });
}

static void urls_lose_only_their_secret_parts(void **state)
{
    check_samples(
        SYNTAX_ENV,
        (const char *[]){
            "DATABASE_URL=postgres://me:«abc»@db.example.test:5432/shop?sslmode=require",
            "A=redis://:«p@ss/w#rd»@cache:6379/0\nB=mysql://me:«1234»@db/shop\nC=amqp://me:${PASSWORD}@queue",
            "SENTRY_DSN=https://«0a1b2c3d4e5f60718293»@o1.example.test/42",
            "RPC_URL=https://rpc.example.test/v3/«0a1b2c3d4e5f60718293»\nFEED_URL=https://example.test/?a=1&key=«abc»",
            "SLACK_WEBHOOK_URL=«https://hooks.example.test/services/abc»",
            "JDBC_URL=jdbc:postgresql://db/shop?user=me&password=«abc»", "A_URL=«https://example.test Zq8Xw7Vu6»",
            NULL });
}

static void settings_lose_only_credentials(void **state)
{
    check_samples(
        SYNTAX_SETTINGS,
        (const char *[]){
            "[remote \"origin\"]\n\turl = https://me:«abc»@git.example.test/app.git\n\tfetch = "
            "+refs/heads/*:refs/remotes/o/*",
            "[remote \"a\"]\n\turl = https://«" TOKEN "»:«x-oauth-basic»@git.example.test/a\n[remote \"b\"]\n"
            "\turl = ssh://git@git.example.test:22/b\n\tpushurl = git@git.example.test:me/b.git",
            "[http \"https://git.example.test/\"]\n\textraheader = «AUTHORIZATION: basic abc=»\n[user]\n\tsigningkey = "
            "0A1B2C3D",
            "[url \"https://oauth2:«abc»@git.example.test/\"]\n\tinsteadOf = https://git.example.test/\n\ttoken = «b»",
            "[credential]\n\thelper = \"!f() { echo username=me; echo password=«abc»; }; f\"\n[branch "
            "\"token\"]\n\tremote = a",
            "registry=https://npm.example.test/\n//npm.example.test/"
            ":_authToken=«abc»\n_auth=\"«YQ==»\"\nalways-auth=true",
            "//npm.example.test/:_authToken=${NPM_TOKEN}\n@me:registry=https://npm.example.test/@me/",
            "npmScopes:\n  a:\n    npmAuthToken: «abc»\n  b:\n    npmAuthToken: \"«def»\"\n",
            "channels: [https://me:«abc»@conda.example.test/c, https://example.test/t/«ab-0a1b2c3d-4e5f-6071-8293»/c]",
            "machine a.example.test login me password «abc»\nmachine b.example.test\n  login me\n  password «d,e»\n",
            "{\"auths\": {\"r\": {\"auth\": \"«YQ==»\"}}, \"args\": [\"--api-key\", \"«abc»\", \"Authorization: Bearer "
            "«d»\"]}",
            "<server>\n  <id>a</id>\n  <password>«abc»</password>\n</server>\n<add key=\"ClearTextPassword\" "
            "value=\"«d»\" />",
            "define('DB_PASSWORD', '«abc»');\ndefine('DB_NAME', 'shop');\n$c['secret'] = '«d»';",
            "export DB_PASSWORD=«abc»\nexport OPENAI_KEY='«d»'\nPWD=here\ntoken=$(cat /run/token)\nif [ \"$token\" == "
            "x ]",
            "user:\n  password: «|\n    abc\n    def»\n  name: me\nclient-key-data: «YQ==»\nkey: value",
            "ssl_certificate_key /etc/ssl/a.key;\nprivate_key = "
            "$dir/ca.pem\nntlm.transparentAuth=disabled\napi_key=«abc»",
            "requirepass «abc»\npassword requisite pam_deny.so\n# password: the one to use\n# password=«old»\nsecret = "
            "/etc/k",
            "password = \"\"\"«\nabc\n»\"\"\"\nname = \"me\"", NULL });
    check_sample(SYNTAX_LOG,
                 "0 1 Me <me@example.test> 1 +0000\tcommit: fix password: reset\n"
                 "1 2 Me <me@example.test> 2 +0000\tpull https://me:«abc»@git.example.test/a: Fast-forward");
    check_sample(SYNTAX_SECRETS,
                 "[db]\nhost = \"db.example.test\"\nport = 5432\nopenai = \"«abc»\"\nsmtp:\n  login: «me1»");
}

/* In `edited` and `expected`, "§" stands for the first placeholder in the masked form of `file`. */
static void check_edit(enum secret_syntax syntax, const char *file, const char *edited, const char *expected,
                       const char *altered_key)
{
    AUTO_BUFFER struct buffer masked = { 0 }, copy = { 0 }, restored = { 0 }, altered = { 0 }, seen = { 0 };

    assert_true(secrets_mask(text(file), syntax, &masked) > 0);
    for (const char *mark; (mark = strstr(edited, "§")); edited = mark + strlen("§")) {
        buffer_append(&copy, edited, mark - edited);
        buffer_append(&copy, strstr(masked.data, PLACEHOLDER_PREFIX), PLACEHOLDER_BYTES);
    }
    buffer_append_text(&copy, edited);
    assert_int_equal(secrets_restore(buffer_slice(&copy), text(file), syntax, &restored, &altered), 0);
    abbreviate(buffer_text(&restored), &seen);
    assert_string_equal(seen.data, expected);
    assert_string_equal(buffer_text(&altered), altered_key);
}

static void a_secret_returns_only_under_its_own_key(void **state)
{
    const char *file = "PORT=1\nKEY=abc\n";

    check_edit(SYNTAX_ENV, file, "export KEY=\"§\"\r\nPORT=2\r\n", "export KEY=\"abc\"\r\nPORT=2\r\n", "");
    check_edit(SYNTAX_ENV, file, "KEY=§\nTITLE=§\n# §\n", "KEY=abc\nTITLE=§\n# §\n", "");
    check_edit(SYNTAX_ENV, file, "OTHER=§\n", "OTHER=§\n", "KEY");
    check_edit(SYNTAX_ENV, file, "#KEY=§\n", "#KEY=§\n", "KEY");
    check_edit(SYNTAX_ENV, file, "KEY=§x\n", "KEY=§x\n", "KEY");
    check_edit(SYNTAX_ENV, file, "KEY=new\n", "KEY=new\n", "KEY");
    check_edit(SYNTAX_ENV, file, "KEY=§\nKEY=\n", "KEY=abc\nKEY=\n", "KEY");
    check_edit(SYNTAX_ENV, file, "TITLE=\"\nKEY=§\n\"\n", "TITLE=\"\nKEY=§\n\"\n", "KEY");
    check_edit(SYNTAX_ENV, "KEY='a b'\n", "KEY=§\n", "KEY=§\n", "KEY");
}

static void a_secret_returns_only_to_its_own_host(void **state)
{
    check_edit(SYNTAX_ENV, "DB=pg://me:abc@good/d\n", "DB=pg://me:§@evil/d\n", "DB=pg://me:§@evil/d\n", "DB");
    check_edit(SYNTAX_SETTINGS, "//good/:_authToken=abc\n", "//evil/:_authToken=§\n", "//evil/:_authToken=§\n",
               "//good/:_authToken");
    check_edit(SYNTAX_SETTINGS, "[http \"good\"]\nextraheader = abc\n", "[http \"evil\"]\nextraheader = §\n",
               "[http \"evil\"]\nextraheader = §\n", "http.good.extraheader");
    check_edit(SYNTAX_SETTINGS, "machine good\npassword abc\n", "machine evil\npassword §\n",
               "machine evil\npassword §\n", "machine.good.password");
}

static void a_secret_has_one_key_in_every_layout(void **state)
{
    const char *file = "{\"prod\":{\"port\":1,\"password\":\"abc\"}}";

    check_edit(SYNTAX_SETTINGS, file, "{\n \"prod\": {\n  \"password\": \"§\"\n }\n}",
               "{\n \"prod\": {\n  \"password\": \"abc\"\n }\n}", "");
    check_edit(SYNTAX_SETTINGS, file, "prod:\n  password: §\n", "prod:\n  password: abc\n", "");
    check_edit(SYNTAX_SETTINGS, file, "[prod]\npassword = '§'\n", "[prod]\npassword = 'abc'\n", "");
    check_edit(SYNTAX_SETTINGS, file, "prod = { password = '§' }", "prod = { password = 'abc' }", "");
    check_edit(SYNTAX_SETTINGS, file, "dev: {password: §}", "dev: {password: §}", "prod.password");
    check_edit(SYNTAX_SETTINGS, "[remote \"origin\"]\n\turl = https://a:b@h\n", "", "", "remote.origin.url");
    check_edit(SYNTAX_SETTINGS, "{\"a\": [\"--token\", \"b\"]}", "{\"a\": [\"--secret\", \"§\"]}",
               "{\"a\": [\"--secret\", \"§\"]}", "a.token");
}

static void a_secret_returns_with_its_own_type(void **state)
{
    check_edit(SYNTAX_SECRETS, "id = 123456789\n", "id=\"§\"\n", "id=123456789\n", "");
    check_edit(SYNTAX_SECRETS, "id: '123456789'\n", "id: §\n", "id: '123456789'\n", "");
    check_edit(SYNTAX_SECRETS, "id: 'a: b'\n", "{id: §}\n", "{id: 'a: b'}\n", "");
}

static void a_secret_is_not_restored_where_it_would_show(void **state)
{
    check_edit(SYNTAX_ENV, "KEY=a\" #b\n", "NAME=\"\nKEY=§\n", "NAME=\"\nKEY=§\n", "KEY");
}

static void a_placeholder_tells_nothing_of_its_secret(void **state)
{
    AUTO_BUFFER struct buffer one = { 0 }, other = { 0 };

    assert_int_equal(secrets_mask(text("[url \"https://a:b@h\"]\ntoken=short\n"), SYNTAX_SETTINGS, &one), 2);
    assert_int_equal(secrets_mask(text("[url \"https://a:cd@h\"]\ntoken=much longer\n"), SYNTAX_SETTINGS, &other), 2);
    assert_string_equal(one.data, other.data);
}

static void too_many_secrets_are_refused(void **state)
{
    AUTO_BUFFER struct buffer file = { 0 }, masked = { 0 };

    for (int index = 0; index <= SECRETS_MAX; index++)
        buffer_append_text(&file, "KEY=x\n");
    assert_int_equal(secrets_mask(buffer_slice(&file), SYNTAX_ENV, &masked), -E2BIG);
}

static void private_keys_are_known_by_content(void **state)
{
    assert_true(text_starts_private_key(text("\xef\xbb\xbf\r\n" PEM)));
    assert_true(text_starts_private_key(text("{\n \"type\": \"service_account\",\n \"private_key\": \"" PEM)));
    assert_true(text_starts_private_key(text("# created: 2020\n# public key: age1\nAGE-SECRET-KEY-1")));
    assert_false(text_starts_private_key(text("const key = `" PEM "`;")));
    assert_false(text_holds_private_key(text("-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n")));
    assert_true(text_holds_private_key(text("-----BEGIN CERTIFICATE-----\nYQ==\n-----END CERTIFICATE-----\n" PEM)));
    assert_true(text_holds_private_key(text("9f86d081884c7d659a2feaa0c55ad015\n")));
}

static enum treatment treat(enum policy_origin origin, const char *root, const char *folder, const char *name)
{
    const struct policy_mount mount = { .origin = origin, .host_path = (char *)root, .masks_secrets = true };

    return treatment_of(folder_kind_of(&mount, folder), folder, name);
}

static void names_and_places_choose_the_treatment(void **state)
{
    const enum policy_origin work = POLICY_ORIGIN_WORKSPACE, system = POLICY_ORIGIN_SYSTEM;
    const enum policy_origin tool = POLICY_ORIGIN_TOOLCHAIN;

    assert_int_equal(treat(work, "/w", "/w/lib/a", ".ENV.production.bak"), TREAT_ENV);
    assert_int_equal(treat(work, "/w", "/w", "prod.env~"), TREAT_ENV);
    for (const char *const *name =
             (const char *[]){ "#.env#", ".env (1)", ".env copy", ".env - Copy (2)", ".env2", NULL };
         *name; name++)
        assert_int_equal(treat(work, "/w", "/w", *name), TREAT_ENV);
    for (const char *const *name = (const char *[]){ ".claude.json", "appsettings.Development.json", ".mcp copy 2.json",
                                                     "token(1).tfvars", ".npmrc.bak.2024-01-31", ".npmrc.~1~", NULL };
         *name; name++)
        assert_int_equal(treat(work, "/w", "/w", *name), TREAT_SETTINGS);
    assert_int_equal(treat(work, "/w", "/w", "auth flow.json"), TREAT_NONE);
    assert_int_equal(treat(work, "/w", "/w", ".env.example (1)"), TREAT_NONE);
    assert_int_equal(treat(work, "/w", "/w", ".env.example"), TREAT_NONE);
    assert_int_equal(treat(work, "/w", "/w/src", "config.env.ts"), TREAT_NONE);
    assert_int_equal(treat(work, "/w", "/w/node_modules/a", ".npmrc"), TREAT_NONE);
    assert_int_equal(treat(work, "/node_modules/w", "/node_modules/w", ".npmrc"), TREAT_SETTINGS);
    assert_int_equal(treat(work, "/w", "/w/.git/modules/logs", "config"), TREAT_SETTINGS);
    assert_int_equal(treat(work, "/w", "/w/.git/modules/objects", "config"), TREAT_SETTINGS);
    assert_int_equal(treat(work, "/w", "/w/.GIT", "Config"), TREAT_SETTINGS);
    assert_int_equal(treat(work, "/w", "/w/.git/refs/heads", "config"), TREAT_NONE);
    assert_int_equal(treat(work, "/w", "/w/.git/logs/refs", "main"), TREAT_LOG);
    assert_int_equal(treat(work, "/w", "/w/app.git", ".env"), TREAT_ENV);
    assert_int_equal(treat(work, "/w", "/w/etc", "app.conf"), TREAT_NONE);
    assert_int_equal(treat(system, "/etc", "/etc/apt", "sources.list"), TREAT_ANY_SETTINGS);
    assert_int_equal(treat(system, "/etc", "/etc", "nsswitch.conf"), TREAT_NONE);
    assert_int_equal(treat(system, "/usr", "/usr/lib/python3/test", "keycert.pem"), TREAT_NONE);
    assert_int_equal(treat(system, "/usr", "/usr/local/go", "go.env"), TREAT_SETTINGS);
    assert_int_equal(treat(tool, "/h/conda", "/h/conda/envs/test/etc/conda", "vars.sh"), TREAT_ANY_SETTINGS);
    assert_int_equal(treat(tool, "/h/venv/pip.conf", "/h/venv", "pip.conf"), TREAT_SETTINGS);
}

static int check_for_leaks(void **state)
{
    return mem_live_blocks() != 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(variables_keep_what_is_plainly_harmless),
        cmocka_unit_test(any_other_variable_is_masked),
        cmocka_unit_test(quantities_servers_and_tools_are_harmless_but_not_their_likes),
        cmocka_unit_test(a_password_may_look_like_a_variable_or_a_path),
        cmocka_unit_test(a_script_keeps_its_shape),
        cmocka_unit_test(a_changed_tracked_file_loses_only_credentials),
        cmocka_unit_test(documents_are_masked_by_their_structure),
        cmocka_unit_test(a_secret_has_one_key_in_every_layout),
        cmocka_unit_test(a_secret_returns_with_its_own_type),
        cmocka_unit_test(urls_lose_only_their_secret_parts),
        cmocka_unit_test(settings_lose_only_credentials),
        cmocka_unit_test(a_secret_returns_only_under_its_own_key),
        cmocka_unit_test(a_secret_returns_only_to_its_own_host),
        cmocka_unit_test(a_secret_is_not_restored_where_it_would_show),
        cmocka_unit_test(a_placeholder_tells_nothing_of_its_secret),
        cmocka_unit_test(too_many_secrets_are_refused),
        cmocka_unit_test(private_keys_are_known_by_content),
        cmocka_unit_test(names_and_places_choose_the_treatment),
    };

    return cmocka_run_group_tests(tests, NULL, check_for_leaks);
}
