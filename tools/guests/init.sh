#!/bin/sh
# A guest's first process. Each line on the console is a shell script in base64; the answer is
# the line "@ STATUS STDOUT STDERR", with both outputs in base64.

export PATH=/bin
/bin/busybox --install -s /bin
mkdir -p /dev /proc /sys /tmp /run
chmod 755 /
chmod 1777 /tmp
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
# Samples are slow in an emulator, and the kernel would keep lowering its limit on their rate.
sysctl -q kernel.perf_cpu_time_max_percent=0
for module in /modules/*.ko; do
	insmod "$module"
done
ip link set lo up
cd /tmp || exit
stty raw -echo

printf '\n@ 0  \n'
while read -r script; do
	echo "$script" | base64 -d >/run/script
	sh -e /run/script >/run/stdout 2>/run/stderr </dev/null
	status=$?
	printf '\n@ %d %s %s\n' $status "$(base64 -w0 /run/stdout)" "$(base64 -w0 /run/stderr)"
	# A script may leave a process behind, which must not write into the next answer.
	rm /run/stdout /run/stderr
done
