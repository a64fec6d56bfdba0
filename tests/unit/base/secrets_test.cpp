#include "base/secrets.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace rafter {
namespace {

// In each, X stands for the secret.
const Words kCommands[] = {
    {"train", "--token", "X", "--epochs", "3"},
    {"train", "--password=X", "-db-pass", "X", "--hfToken", "X", "--wandb_api_key", "X"},
    {"app", "--conn", "DSN=lab;UID=sa;PWD=X"},
    {"env", "SSHPASS=X", "app", "--authkey", "X"},
    {"env", "KEY=X", "HF_TOKEN_2=X", "PGPASSWORD=X", "AWS_SECRET_ACCESS_KEY=X", "MYSQL_PWD=X", "app"},
    {"app", "postgresql://me:X@db:5432/runs", "--url=https://me:X@host/a?b=c&token=X&sig=X&d=e"},
    {"app", "logger.wandb.api_key=X", "--set=db.password=X", "--export=ALL,HF_TOKEN=X"},
    {"app", R"({"user": "me", "api_key": "X", "n": 3})", "--dsn", "host=db password=X user=me"},
    {"curl", "-H", "Authorization: X", "-u", "me:X"},
    {"bash", "-lc", "export HF_TOKEN=X; TOKEN=X python a.py --secret \\\n X && ssh h 'app --key X'"},
};

Words with(const Words& command, const std::string& secret) {
  Words filled;
  for (const std::string& word : command) filled.push_back(join(split(word, 'X'), secret));
  return filled;
}

TEST(Secrets, OnlyTheSecretIsReplaced) {
  for (const Words& command : kCommands) {
    const Words masked = with(command, "MASKED");
    EXPECT_EQ(mask_secrets(with(command, "hunter2")), masked);
    EXPECT_EQ(mask_secrets(masked), masked);
    EXPECT_EQ(mask_secrets_in_line(shell_join(with(command, "hunter2"))), shell_join(masked));
  }
}

TEST(Secrets, AnAwkwardSecretIsReplacedWhole) {
  for (const char* secret : {"two words", "it's", "a&b;c,d=e", "-dash", "\"q\"", "$ecret", "123456"}) {
    const Words command = {"env", "PASSWORD=X", "app", "--password", "X", "--token=X"};
    EXPECT_EQ(mask_secrets(with(command, secret)), with(command, "MASKED"));
    EXPECT_EQ(mask_secrets_in_line(shell_join(with(command, secret))), shell_join(with(command, "MASKED")));
  }
  EXPECT_EQ(mask_secrets_in_line("app s3://me:p@s/s:w@host/x"), "app s3://me:MASKED@host/x");
  EXPECT_EQ(mask_secrets_in_line("app --prompt it's --token abc").find("abc"), std::string::npos);
}

TEST(Secrets, AGeneratedOneNeedsNoName) {
  const std::string random = "a1b2c3d4e5f6g7h8i9j0k1l2";
  EXPECT_EQ(mask_secrets({"env", "MINE=" + random, "login", "hf_" + random, "https://" + random + "@git/x"}),
            Words({"env", "MINE=MASKED", "login", "MASKED", "https://MASKED@git/x"}));
}

TEST(Secrets, DashPIsAPasswordOnlyToTheProgramsThatTakeItSo) {
  EXPECT_EQ(mask_secrets_in_line("srun -p gpu /usr/bin/sshpass -p hunter2 ssh -p 2222 host"),
            "srun -p gpu /usr/bin/sshpass -p MASKED ssh -p 2222 host");
  EXPECT_EQ(mask_secrets({"docker", "login", "-u", "me", "-p", "hunter2"}).back(), "MASKED");
  EXPECT_EQ(mask_secrets({"mysql", "-phunter2", "db"}), Words({"mysql", "-pMASKED", "db"}));
  EXPECT_EQ(mask_secrets({"app", "-p", "a1b2c3d4e5f6g7h8i9j0k1l2"}).back(), "MASKED");
}

TEST(Secrets, APasswordMayHoldSeparators) {
  EXPECT_EQ(
      mask_secrets({"--env=DB_PASSWORD=ab,cd,USER=me", "--model-token=abc", "postgresql://u:12/ab@h/db"}),
      Words({"--env=DB_PASSWORD=MASKED,USER=me", "--model-token=MASKED", "postgresql://u:MASKED@h/db"}));
}

TEST(Secrets, EverydayArgumentsStay) {
  for (const char* line :
       {"app --max-tokens 512 --tokenizer gpt2 --max_new_tokens=64 --num-token 4096 --pad-token '<pad>'",
        "app --token-file t.txt --password-stdin in --use-auth-token --fast --use_auth_token True --no-auth "
        "a.py",
        "app --sort-key loss --key-dim 128 --num_key_value_heads 128 --pass 2 --forward-pass fused --keys "
        "a,b",
        "env CUDA_VISIBLE_DEVICES=0,1 TOKENIZERS_PARALLELISM=false PWD=/home/me RUN=llama3_8b_tuned_v2_long "
        "app",
        "env GIT_COMMIT=0123456789abcdef0123456789abcdef01234567 app hf_model sk-learn --eos_token_id 128001",
        "app http://host:8080/a@b ssh://git@host/x tcp://10.0.0.1:29500 -u 1000:1000 'monkey=see'",
        "sh -c 'app --token $HF_TOKEN'"})
    EXPECT_EQ(mask_secrets_in_line(line), line);
}

TEST(Secrets, ACommandToRerunSaysWhatIsMissing) {
  EXPECT_EQ(command_to_rerun({"app", "a b"}), "app 'a b'");
  EXPECT_EQ(command_to_rerun({"app", "--token", "abc"}),
            "app --token MASKED  # put your secret back in place of MASKED");
}

}  // namespace
}  // namespace rafter
