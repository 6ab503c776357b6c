# shellcheck shell=bash
# Bash completion for swactorctl. It contacts no node, so it completes no names.

# Prints the words before the cursor that are neither options nor their values.
_swactorctl_operands() {
  local word skip=false
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case $word in
      # Bash splits words at these two characters.
      = | :) skip=true ;;
      --json | --watch | --follow | --dry-run | --) skip=false ;;
      -*) skip=true ;;
      *)
        $skip || printf '%s\n' "$word"
        skip=false
        ;;
    esac
  done
}

_swactorctl_flags() {
  case $1 in
    certs) echo --dir --operator --viewer --valid-for --renew --help --version && return ;;
    status) echo --watch ;;
    events) echo --follow ;;
    apply) echo --dry-run ;;
    add)
      echo --type --arg --restart --max-restarts --shutdown --failover \
        --requires --prefers --resource --replicas --spread --max-per-node
      ;;
  esac
  echo --connect --ca --certificate --key --config --json --timeout --help --version
}

_swactorctl() {
  local current=$2 previous=$3 operands words=
  [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
  mapfile -t operands < <(_swactorctl_operands)
  if [[ $current == -* ]]; then
    words=$(_swactorctl_flags "${operands[0]:-}")
  else
    case $previous in
      -c | --config | --ca | --certificate | --key) compopt -o default 2>/dev/null ;;
      --restart) words='permanent transient temporary' ;;
      --failover) words='exclusive eager' ;;
      --connect | --timeout | :) ;;
      *)
        case ${operands[*]} in
          '')
            words='status events explain whereis call kill add remove stop start
              apply drain undrain forget voters revoke certs'
            ;;
          voters) words='list add remove replace' ;;
          apply | revoke | certs*) compopt -o default 2>/dev/null ;;
        esac
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _swactorctl swactorctl
