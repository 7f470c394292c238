# Ruby uses threads, a terminal, a timer and its guard page, and renames itself.
# needs: ruby
ruby -rpty -rtimeout - <<'RUBY'
def endless = endless
raise unless (1..4).map { Thread.new { `echo hi` } }.map(&:value) == ["hi\n"] * 4
PTY.spawn("tty") { |output, _| raise unless output.gets.start_with?("/dev/pts/") }
begin endless; rescue SystemStackError; end
begin Timeout.timeout(0.05) { sleep }; rescue Timeout::Error; end
Process.setproctitle("a new title")
raise unless `ps -o args= -p #{$$}`.strip == "a new title"
RUBY
