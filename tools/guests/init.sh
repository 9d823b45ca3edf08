#!/bin/sh
# A guest's first process. Each line on its virtio port is a shell script in base64. The answer is
# the line "STATUS STDOUT_SIZE STDERR_SIZE", and then both outputs.

export PATH=/bin
/bin/busybox --install -s /bin
mkdir -p /dev /proc /sys /tmp /run/answer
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
until port=$(ls /dev/vport*p1 2>/dev/null); do sleep 0.05; done
exec 3<>"$port"

echo 0 0 0 >&3
while read -r script <&3; do
	echo "$script" | base64 -d >/run/script
	sh -e /run/script >/run/stdout 2>/run/stderr </dev/null 3>&-
	status=$?
	# A script may leave a process behind, which must not write into this answer or the next.
	cp /run/stdout /run/stderr /run/answer
	echo "$status $(stat -c %s /run/answer/stdout) $(stat -c %s /run/answer/stderr)" >&3
	cat /run/answer/stdout /run/answer/stderr >&3
	rm /run/stdout /run/stderr
done
