# shellcheck shell=bash
# Sourced by the other scripts. Goes to the top of the checkout, installs the pinned programs into .tools/ if they
# are not there yet, and puts them on PATH. `use_test_tools` adds those that only the tests need.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

use_tools() {
    local prefix=$PWD/.tools/$1 installer
    shift
    # The programs have their prefix built in, so a moved checkout installs them again.
    local stamp="$prefix $*"
    if [[ $(cat "$prefix/pinned" 2>/dev/null) != "$stamp" ]]; then
        installer=$(type -P micromamba || type -P mamba || type -P conda || echo "${MAMBA_EXE:-${CONDA_EXE:-}}")
        if [[ -z $installer ]]; then
            echo "error: this needs micromamba, mamba or conda on PATH, to install $*" >&2
            exit 1
        fi
        echo "Installing $* into .tools/" >&2
        rm -rf "$prefix"
        "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2 || exit
        echo "$stamp" >"$prefix/pinned"
    fi
    export PATH=$prefix/bin:$PATH
}

# conda-forge files the providers under HashiCorp's registry. This makes the directory a mirror for tofu as well.
mirror_for_tofu() {
    local plugins=.tools/$1/plugins
    if [[ ! -d $plugins/registry.opentofu.org ]]; then
        cp -al "$plugins/registry.terraform.io" "$plugins/registry.opentofu.org"
    fi
}

use_test_tools() {
    use_tools test actionlint=1.7.12 age=1.3.1 cargo-deny=0.19.0 deno=2.8.0 flux=2.8.8 gitea=1.25.5 openssh=10.5p1 \
        shellcheck=0.11.0 vault=2.0.1
    # Apart from the others, since moto brings a Python of its own.
    local path=$PATH
    use_tools cloud moto=5.1.22 terraform=1.9.8 terraform-provider-aws=6.46.0 terraform-provider-kubernetes=3.1.0
    PATH=$path
    mirror_for_tofu cloud
}

if ! pkg-config --exists openssl 2>/dev/null && [[ -z ${OPENSSL_DIR:-} ]]; then
    echo "error: building needs a C compiler, pkg-config and OpenSSL's headers" >&2
    echo "On Debian or Ubuntu: sudo apt-get install build-essential pkg-config libssl-dev" >&2
    exit 1
fi
use_tools run etcd=3.4.16 kubernetes-server=1.34.3 kubernetes-client=1.34.3 opentofu=1.11.5 \
    kustomize=5.8.1 kubernetes-helm=4.2.0 go-sops=3.13.1 cosign=3.0.4 \
    terraform-provider-local=2.9.0 terraform-provider-null=3.3.0 terraform-provider-random=3.9.0
mirror_for_tofu run
