//! Proofs that share disks, logs, folders and ports.

use crate::run::{LAUNCH, SAYS_OK, fails_with, guest, proof, run, wrap_qemu};
use crate::support::{Host, Project};

const FIRST_BOOT: &str = "exit-status 1\nrequire kernel-clean line '[disk] boots=1'\n";

/// Three proofs with one recipe, each of which must see only its own guest and a fresh disk.
fn three(rules: &str) -> Project {
    let project = Project::with_guest(&format!("test-a test-b test-c: test-%: build/%.iso disk\n{rules}"));
    for name in ["a", "b", "c"] {
        let markers =
            format!("{FIRST_BOOT}count-eq-1 kernel text 'I am'\nrequire kernel text 'I am {name}'\n");
        guest(&project, name, &format!("kernel I am {name}\ndisk\nsleep 300\nexit 0\n"), &markers);
    }
    project
}

#[test]
fn shared_disks_and_logs_do_not_collide_and_the_trees_disk_is_untouched() {
    for folder in ["build", "$(CURDIR)/build", "guest/../build"] {
        let project = three(&format!(
            "\t$(BOOT) -cdrom $< -drive file={folder}/disk.img,format=raw -serial file:{folder}/one.log\n\
             disk: build/guest.bin\n\ttruncate -s 64M build/disk.img; touch $@\n"
        ));
        project.bootproof(&["run", "-j3"]).passes();
        project.tool("cmp", &["-n", "512", "build/disk.img", "/dev/zero"]).passes();
    }
}

#[test]
fn each_proof_boots_the_disk_that_its_own_recipe_wrote() {
    for extra in ["", "; touch $<"] {
        let project = Project::with_guest(&format!(
            "test-a test-b test-c: test-%: build/%.iso\n\
             \t@printf $* >build/disk.img; dd if=/dev/zero of=build/disk.img bs=16 seek=1 count=8191{extra}\n\
             \t$(BOOT) -cdrom $< -drive file=build/disk.img,format=raw -serial stdio\n"
        ));
        for name in ['a', 'b', 'c'] {
            // The guest adds one to the disk's first byte.
            let markers =
                format!("exit-status 1\nrequire kernel-clean line '[disk] boots={}'\n", name as u8 + 1);
            guest(&project, &name.to_string(), "disk\nexit 0\n", &markers);
        }
        project.bootproof(&["run", "-j3"]).passes();
    }
}

#[test]
fn backing_chains_are_followed_and_their_bytes_count() {
    for base in ["../base/base.img", "$(CURDIR)/base/base.img"] {
        let project = three(&format!(
            "\tcd guest && $(BOOT) -cdrom ../$< -drive file=../top/top.qcow2 -serial stdio\n\
             disk:\n\tmkdir base top; truncate -s 1M base/base.img\n\
             \tqemu-img create -q -f qcow2 -F raw -b {base} top/top.qcow2; touch $@\n"
        ));
        project.bootproof(&["run", "-j3"]).passes();
        assert_eq!(run(&project, &["test-a"], 0)["test-a"]["reused"], true);
        project.tool("sh", &["-c", "printf '\\5' | dd of=base/base.img conv=notrunc"]).passes();
        project.bootproof(&["run", "test-a"]).exits(1).says("boots=6");
    }
}

#[test]
fn relative_names_reach_qemu_unchanged() {
    let project = proof("$(BOOT) -kernel $< -initrd 'mods/a arg,mods/b' -serial stdio", "", SAYS_OK);
    project.write("mods/a", "o").write("mods/b", "k");
    wrap_qemu(&project, "echo \"$*\" >$notes/argv; cat mods/a mods/b; exit 1");
    project.bootproof(&["run"]).passes();
    assert!(project.noted("argv").contains("-kernel build/a.iso -initrd mods/a arg,mods/b"));
    project.write("mods/b", "changed").bootproof(&["run"]).exits(1);
}

#[test]
fn a_shared_folder_holds_each_proofs_own_build_and_is_never_reused() {
    let project = Project::with_guest(
        "test-a test-b test-c: test-%: build/a.iso\n\t@mkdir -p share; echo I am $* >share/name\n\
         \t$(BOOT) -cdrom $< -drive file=fat:share,format=raw,if=none,readonly=on -serial stdio\n",
    );
    for name in ["a", "b", "c"] {
        guest(&project, name, "exit 0\n", &format!("exit-status 1\nrequire kernel line 'I am {name}'\n"));
    }
    wrap_qemu(&project, "sleep 0.3; cat share/name");
    project.bootproof(&["run", "-j3"]).passes();
    project.bootproof(&["run", "-j1"]).passes().never_says("(reused)");
}

#[test]
fn a_semihosted_guest_sees_the_real_tree() {
    let project = proof("$(BOOT) -cdrom $< -semihosting -serial stdio", "exit 0\n", SAYS_OK);
    wrap_qemu(project.write("data", "ok\n"), "cat data; exit 1");
    project.bootproof(&["run"]).passes();
    project.write("data", "changed\n").bootproof(&["run"]).exits(1);
}

#[test]
fn without_namespaces_proofs_that_want_the_same_sockets_take_turns_and_the_wait_is_not_timed() {
    let socket = |name| format!("-chardev socket,id={name},path=$(CURDIR)/{name}.sock,server=on,wait=off");
    let (x, y) = (socket("x"), socket("y"));
    let project = Project::with_guest(&format!(
        "test-a: PORTS = {x} {y}\ntest-b: PORTS = {y} {x}\ntest-c: PORTS = {y}\ntest-d: PORTS = {x} {y}\n\
         test-a test-b test-c test-d: build/a.iso\n\t{LAUNCH} $(PORTS)\n"
    ))
    .on(Host::NoNamespaces);
    for name in ["a", "b", "c", "d"] {
        guest(&project, name, "", "exit-status 1\ntimeout 3.5\n");
    }
    wrap_qemu(&project, "mkdir $notes/busy || exit 9; sleep 1; rmdir $notes/busy; exit 1");
    project.bootproof(&["run", "-j4"]).passes();
    wrap_qemu(project.edit("Makefile", "$(PORTS)", ""), "mkdir $notes/busy || exit 9; exit 1");
    project.bootproof(&["run", "-j4"]).exits(1);
}

#[test]
fn without_namespaces_proofs_that_bind_one_port_in_different_ways_take_turns() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let project = Project::with_guest(&format!(
        "test-a: PORT = -gdb tcp:127.0.0.1:{port}\n\
         test-b: PORT = -netdev user,id=n,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22\n\
         test-a test-b: build/a.iso\n\t{LAUNCH} $(PORT)\n"
    ))
    .on(Host::NoNamespaces);
    for name in ["a", "b"] {
        guest(&project, name, "sleep 700\nkernel ok\nexit 0\n", SAYS_OK);
    }
    project.bootproof(&["run", "-j2"]).passes().says_line("2 passed, 0 failed, 0 skipped");
}

#[test]
fn a_relative_socket_can_be_bound() {
    let project =
        proof(&format!("{LAUNCH} -qmp unix:guest/qmp,server=on,wait=off"), "kernel ok\nexit 0\n", SAYS_OK);
    project.bootproof(&["run"]).passes();
}

#[test]
fn a_harness_sees_the_disk_as_its_guest_left_it() {
    let project = Project::with_guest(
        "test-a: build/a.iso\n\t$(BOOT) -cdrom $< -drive file=disk.img,format=raw -serial file:log -serial file:term; \
         ./untouched.sh assert log term $$?\n",
    );
    project.write_script("untouched.sh", "#!/bin/sh\ngrep -q ok log && cmp -n 512 disk.img /dev/zero\n");
    project.write("disk.img", vec![0; 1 << 20]).write("manifests/a.manifest", "kernel ok\nexit 0\n");
    project.bootproof(&["run"]).passes();
    fails_with(project.write("manifests/a.manifest", "kernel ok\ndisk\nexit 0\n"), "harness");
    project.bootproof(&["run", "--retries", "1"]).exits(1);
    project.tool("cmp", &["-n", "512", "disk.img", "/dev/zero"]).passes();
}

/// Under make each `test` boots the bad guest and fails, whatever an earlier build has left in the tree.
#[test]
fn what_only_make_knows_never_lets_the_good_guest_stand_in() {
    let boot = "timeout 60 $(BOOT) -cdrom $(IMAGE) -serial stdio | grep good";
    let copy = "cp build/$(GUEST).iso image.iso";
    for (why, rules) in [
        (
            "order",
            "kernel: ; sleep 1; cp build/bad.iso kernel.iso\npack: ; cp kernel.iso image.iso\ntest test-b: kernel pack",
        ),
        ("include", "-include made.mk\nmade.mk: ; echo 'IMAGE = build/bad.iso' > $@\ntest test-b:"),
        ("eval", "choose: ; $(eval IMAGE := build/bad.iso)\ntest test-b: choose"),
        (
            "file",
            "pack: ; $(file >name,$(GUEST)) cp build/$$(cat name).iso image.iso\ntest: GUEST = bad\ntest test-a: pack",
        ),
        (
            "sub-make",
            &format!(".PHONY: image.iso\nimage.iso: ; {copy}\ntest:\n\t$(MAKE) image.iso GUEST=bad"),
        ),
        ("goal", "ifeq ($(MAKECMDGOALS),test)\nIMAGE = build/bad.iso\nendif\ntest: boot\nboot:"),
        ("folder", "IMAGE = build/bad.iso\ntest:\n\t-$(BOOT) -cdrom image.iso"),
    ] {
        let project = Project::with_guest(&format!("IMAGE = image.iso\nGUEST = good\n{rules}\n\t{boot}\n"));
        project.write("manifests/good.manifest", "kernel good\nexit 0\n");
        project.write("manifests/bad.manifest", "kernel bad\nexit 0\n");
        project.tool("make", &["build/good.iso", "build/bad.iso"]).passes();
        project
            .tool("sh", &["-c", "cp build/good.iso image.iso; cp image.iso kernel.iso; rm -f made.mk"])
            .passes();
        if why == "folder" {
            project.write("test/file", "");
        }
        let run = project.bootproof(&["run", "-j", "2"]);
        assert!(run.status == 1 && run.text().contains("FAIL test:"), "{why}:\n{}", run.text());
    }
}
