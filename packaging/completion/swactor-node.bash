# shellcheck shell=bash
# Bash completion for swactor-node.

_swactor_node() {
  local current=$2 previous=$3 words
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  COMPREPLY=()
  case $previous in
    -c | --config | --data-dir)
      compopt -o default 2>/dev/null
      return 0
      ;;
    --name | --listen | --advertise | --http | --label | --resource) return 0 ;;
    --log-format) words='text json' ;;
    *)
      words='--config --check --recover --skip-voter --log-format --name --listen
        --advertise --http --data-dir --label --resource --help --version'
      ;;
  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _swactor_node swactor-node
