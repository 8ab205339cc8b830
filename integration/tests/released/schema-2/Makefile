BOOT = qemu-system-x86_64 -display none -kernel kernel -serial file:log
MEMORY ?= 32

test-shell: ; timeout 5 $(BOOT) -m $(MEMORY)
test-case: ; timeout 5 $(BOOT); case $$? in 1|3?) ;; *) exit 1 ;; esac
test-twice: ; timeout 5 $(BOOT) && timeout 5 $(BOOT)
test-custom: ; timeout 5 $(BOOT); python3 judge.py log
test-hollow: ; timeout 5 $(BOOT) || true
test-background: ; $(BOOT) & sleep 1; grep -q ok log
test-detached: ; $(BOOT) -daemonize
test-wrapped: ; expect -c 'spawn $(BOOT)'
test-after: run ; grep -q ok log
test-session: run
run: ; $(BOOT)
run-%: ; $(BOOT) -append $*
debug: ; $(BOOT) -s -S
