# bash completion for offcpu
# shellcheck shell=bash

_offcpu_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

_offcpu_offer_files() {
	compopt -o filenames 2>/dev/null
	_offcpu_offer -f -- "$1"
}

_offcpu() {
	local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local commands='' flags='' take_file='' take_pid='' take_other='' pids

	# @TABLES@

	# bash splits --option=value into three words.
	if [[ $word == = ]]; then
		word=
	elif [[ $previous == = ]]; then
		previous=${COMP_WORDS[COMP_CWORD - 2]}
	fi

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
		_offcpu_offer -W "$commands --help --version" -- "$word"
	elif [[ $previous == -- ]]; then
		_offcpu_offer -c -- "$word"
	elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* || $take_file == *" $previous "* ]]; then
		_offcpu_offer_files "$word"
	elif [[ $take_pid == *" $previous "* ]]; then
		pids=(/proc/[0-9]*)
		_offcpu_offer -W "${pids[*]#/proc/}" -- "$word"
	elif [[ $take_other == *" $previous "* ]]; then
		return
	elif [[ $word == -* ]]; then
		_offcpu_offer -W "$flags $take_file $take_pid $take_other" -- "$word"
	else
		_offcpu_offer_files "$word"
	fi
}

complete -F _offcpu offcpu
