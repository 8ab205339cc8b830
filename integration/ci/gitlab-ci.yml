# Copy into .gitlab-ci.yml. Set the CI/CD variables BOOTPROOF_GIT (the URL of bootproof's repository) and
# BOOTPROOF_REV (a commit of it), and add your kernel's toolchain to the packages.
.bootproof:
  image: rust:1-bookworm
  cache:
    key: bootproof-$BOOTPROOF_REV
    paths: [.bootproof-install]
  before_script:
    - apt-get update && apt-get install --yes --no-install-recommends make ninja-build qemu-system-x86 xorriso
    - cargo install --locked --root .bootproof-install --git "$BOOTPROOF_GIT" --rev "$BOOTPROOF_REV" bootproof
    - export PATH="$PWD/.bootproof-install/bin:$PATH"

proof-check:
  extends: .bootproof
  script:
    - bootproof check
    - bootproof mutate

proof-run:
  extends: .bootproof
  needs: [proof-check]
  parallel: 2
  script:
    - bootproof run --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --evidence "evidence-$CI_NODE_INDEX" --junit junit.xml
  artifacts:
    when: always
    paths: [evidence-*]
    reports:
      junit: junit.xml

proof-verify:
  extends: .bootproof
  needs: [proof-run]
  script:
    - bootproof evidence verify evidence-*
