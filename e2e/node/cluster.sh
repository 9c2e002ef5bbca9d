#!/usr/bin/env bash
# A Kubernetes cluster of one real node: a control plane on loopback, and a kubelet with containerd
# and runc in an emulated machine. Needs root on Debian 12.
#
#   cluster.sh base OUT.tar TAG           make an image of busybox
#   cluster.sh run DIR PORT IMAGE.tar...  run the cluster on PORT to PORT+3, until standard input ends
#
# KUBERNETES_BIN is the directory of etcd and of Kubernetes' servers. DIR gets a kubeconfig and the logs.
# The node has only the given images, no Service and no DNS. It reaches the API server and nothing else.
set -euo pipefail

cache=${XDG_CACHE_HOME:-$HOME/.cache}/leadcron/node

install_tools() {
	[[ $(command -v qemu-system-x86_64 debootstrap socat busybox mkfs.ext4 openssl curl | wc -l) == 7 ]] && return
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
		qemu-system-x86 debootstrap socat busybox-static e2fsprogs openssl curl
}

# The machine's disk is made once. It runs the script "start" of a second disk.
install_disk() {
	[[ -f $cache/disk.img ]] && return
	local mirror
	mirror=$(apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" && !seen++ {print $1}')
	rm -rf "$cache"
	echo "Making the node's disk in $cache."
	debootstrap --variant=minbase --include=containerd,runc,containernetworking-plugins,iptables,iproute2,kmod,linux-image-cloud-amd64 \
		bookworm "$cache/root" "$mirror" >/dev/null
	cp "$KUBERNETES_BIN/kubelet" "$cache/root/usr/local/bin/"
	printf '#!/bin/sh\nmount /dev/vdb /mnt && exec sh /mnt/start\n' >"$cache/root/start"
	chmod +x "$cache/root/start"
	mkfs.ext4 -q -d "$cache/root" "$cache/disk.new" 4G
	mv "$cache/disk.new" "$cache/disk.img"
}

base() {
	local out=$1 tag=$2 work applet
	install_tools
	work=$(mktemp -d)
	mkdir -p "$work"/layer/{bin,tmp}
	cp "$(command -v busybox)" "$work/layer/bin/"
	for applet in $(busybox --list); do
		[[ $applet == busybox ]] || ln -s busybox "$work/layer/bin/$applet"
	done
	tar -C "$work/layer" -cf "$work/layer.tar" bin tmp
	cat >"$work/config.json" <<-JSON
		{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/usr/local/bin:/bin"], "Cmd": ["sleep", "inf"]},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -d' ' -f1)"]}}
	JSON
	echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$tag\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
	tar -C "$work" -cf "$out" manifest.json config.json layer.tar
	rm -r "$work"
}

# serve starts a program of KUBERNETES_BIN.
serve() { "$KUBERNETES_BIN/$1" "${@:2}" </dev/null >"$dir/$1.log" 2>&1 & }

# kubeconfig prints one for a server's address and the path of its certificate.
kubeconfig() {
	cat <<-YAML
		apiVersion: v1
		kind: Config
		current-context: test
		clusters: [{name: test, cluster: {server: "https://$1", certificate-authority: "$2"}}]
		users: [{name: test, user: {token: "$token"}}]
		contexts: [{name: test, context: {cluster: test, user: test, namespace: default}}]
	YAML
}

start_control_plane() {
	local clients=http://127.0.0.1:$((port + 1)) peers=http://127.0.0.1:$((port + 2))
	echo "$token,admin,admin,system:masters" >"$dir/tokens.csv"
	openssl genrsa -out "$dir/accounts.key" 2048
	serve etcd --data-dir "$dir/etcd" --listen-client-urls "$clients" --advertise-client-urls "$clients" \
		--listen-peer-urls "$peers" --initial-advertise-peer-urls "$peers" --initial-cluster "default=$peers"
	# With WatchList on and an old etcd, every watch that names no version fails.
	serve kube-apiserver --etcd-servers "$clients" --feature-gates WatchList=false \
		--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" --endpoint-reconciler-type none \
		--cert-dir "$dir" --token-auth-file "$dir/tokens.csv" --authorization-mode RBAC --allow-privileged \
		--service-account-issuer "https://127.0.0.1:$port" \
		--service-account-key-file "$dir/accounts.key" --service-account-signing-key-file "$dir/accounts.key" \
		--service-cluster-ip-range 10.0.0.0/24 --kubelet-preferred-address-types Hostname
	curl --fail --silent --retry 240 --retry-delay 1 --retry-all-errors --noproxy '*' --insecure \
		--header "Authorization: Bearer $token" "https://127.0.0.1:$port/readyz" >/dev/null
	kubeconfig "127.0.0.1:$port" "$dir/apiserver.crt" >"$dir/kubeconfig"
	local common=(--kubeconfig "$dir/kubeconfig" --secure-port 0 --leader-elect=false)
	serve kube-controller-manager "${common[@]}" --root-ca-file "$dir/apiserver.crt" --service-account-private-key-file "$dir/accounts.key"
	serve kube-scheduler "${common[@]}"
}

start_node() {
	local files=$dir/node
	mkdir -p "$files/images" "$files/cni"
	base "$files/images/pause.tar" test.invalid/pause:1
	local image count=0
	for image; do cp "$image" "$files/images/$((count += 1)).tar"; done
	cp "$dir/apiserver.crt" "$files/"
	kubeconfig 10.0.0.1 /mnt/apiserver.crt >"$files/kubeconfig"
	cat >"$files/containerd.toml" <<-TOML
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "test.invalid/pause:1"
		cni = {bin_dir = "/usr/lib/cni", conf_dir = "/mnt/cni"}
	TOML
	cat >"$files/cni/pods.conflist" <<-JSON
		{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "isDefaultGateway": true, "ipMasq": true,
		"ipam": {"type": "host-local", "subnet": "10.1.0.0/24"}}]}
	JSON
	cat >"$files/kubelet.yaml" <<-YAML
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		port: $((port + 3))
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		resolvConf: ""
		syncFrequency: 10s
	YAML
	cat >"$files/start" <<-'SH'
		export PATH=/usr/local/bin:/usr/sbin:/usr/bin
		mount -t cgroup2 none /sys/fs/cgroup
		mkdir -p /dev/shm && mount -t tmpfs none /dev/shm
		mount --make-rshared /
		modprobe -a overlay virtio_net
		echo '127.0.0.1 localhost' >/etc/hosts
		tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
		ip link set lo up && ip link set eth0 up && ip address add 10.0.0.15/24 dev eth0 && ip route add default via 10.0.0.2
		containerd --config /mnt/containerd.toml --log-level warn &
		until ctr version >/dev/null 2>&1; do sleep 1; done
		for image in /mnt/images/*; do ctr -n k8s.io images import "$image"; done
		kubelet --config /mnt/kubelet.yaml --kubeconfig /mnt/kubeconfig --hostname-override localhost &
		wait
	SH
	mkfs.ext4 -q -d "$files" "$files.img" 1G

	# Pods expect the API server at 10.0.0.1:443, and restrict=on drops all else.
	local network="user,id=net,net=10.0.0.0/24,restrict=on,hostfwd=tcp:127.0.0.1:$((port + 3))-:$((port + 3))"
	qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 3G -display none -no-reboot -serial "file:$dir/node.log" \
		-kernel "$cache"/root/boot/vmlinuz-* -initrd "$cache"/root/boot/initrd.img-* \
		-append "root=/dev/vda rw console=ttyS0 init=/start quiet net.ifnames=0" \
		-drive "file=$cache/disk.img,format=raw,if=virtio,snapshot=on" -drive "file=$files.img,format=raw,if=virtio" \
		-device virtio-net-pci,netdev=net -netdev "$network,guestfwd=tcp:10.0.0.1:443-cmd:socat STDIO TCP:127.0.0.1:$port" </dev/null &
}

run() {
	dir=$1 port=$2
	install_tools
	install_disk
	token=$(openssl rand -hex 16)
	trap 'kill -KILL $(jobs -p) 2>/dev/null; wait 2>/dev/null' EXIT
	start_control_plane
	start_node "${@:3}"
	touch "$dir/started"
	cat >/dev/null
}

case ${1:-} in
base | run) "$@" ;;
*) sed -n '2,9s/^# \?//p' "$0" >&2 && exit 2 ;;
esac
